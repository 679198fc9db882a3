// RUN: pumice-opt %s | pumice-opt | filecheck %s

!bodies = !kernel.array<?x!kernel.record<16, mass: f32 at 0, position: 3xf32 at 4>, global>

kernel.func @views(%a: !kernel.array<?x?xf32, global>, %bodies: !bodies, %i: i64, %n: i64) {
  // CHECK: %row = kernel.view %a[%i, :] {checked}
  // CHECK-NEXT: %part = kernel.view %row[2:%n:3]
  // CHECK-NEXT: %turned = kernel.view %a[::-1, %n:-1]
  // CHECK-NEXT: %start, %step = kernel.placement %part, 1
  // CHECK-NEXT: %heights = kernel.view %bodies[span(%start, %step, 2), %i] field "position"
  // CHECK-NEXT: %x = kernel.load %heights[%i] : f32
  %row = kernel.view %a[%i, :] {checked}
  %part = kernel.view %row[2:%n:3]
  %turned = kernel.view %a[::-1, %n:-1:]
  %start, %step = kernel.placement %part, 1
  %heights = kernel.view %bodies[span(%start, %step, 2), %i] field "position"
  %x = kernel.load %heights[%i] : f32
}
