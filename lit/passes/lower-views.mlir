// RUN: pumice-opt %s -p lower-views,fold,remove-dead-code | filecheck %s

!vector = !kernel.array<?xf32, global>
!matrix = !kernel.array<?x?xf32, global>
!bodies = !kernel.array<?x!kernel.record<16, mass: f32 at 0, position: 3xf32 at 4>, global>

// CHECK-LABEL: @row(
kernel.func @row(%a: !matrix, %i: i64, %j: i64) {
  // CHECK-NEXT: %[[X:\w+]] = kernel.load %a[%i, %j] : f32
  // CHECK-NEXT: kernel.store %a[%i, %j] safe [1], %[[X]] {update}
  // CHECK-NEXT: kernel.atomic add %a[%j, %i], %[[X]]
  // CHECK-NEXT: }
  %row = kernel.view %a[%i, :]
  %column = kernel.view %a[:, %i]
  %x = kernel.load %row[%j] : f32
  kernel.store %row[%j] safe [0], %x {update}
  %old = kernel.atomic add %column[%j], %x : f32
}

// CHECK-LABEL: @checked_row(
kernel.func @checked_row(%a: !matrix, %i: i64) {
  // CHECK-NEXT: %[[ROWS:\w+]] = kernel.extent %a, 0
  // CHECK-NEXT: %[[OK:\w+]] = arith.cmpi ult, %i, %[[ROWS]]
  // CHECK-NEXT: kernel.assert %[[OK]], "index {} is out of range for axis 0, of length {}"
  %row = kernel.view %a[%i, :] {checked}
}

// The load and the store share one check.
// CHECK-LABEL: @slice(
kernel.func @slice(%a: !matrix, %i: i64, %n: i64, %k: i64) {
  // CHECK: kernel.assert {{.*}} "the bound {} of a slice is negative, and not a constant"(%n)
  // CHECK: kernel.floordiv
  // CHECK: %[[OK:\w+]] = arith.cmpi ult, %k, %[[LENGTH:\w+]]
  // CHECK-NEXT: kernel.assert %[[OK]], "index {} is out of range for a slice of length {}"(%k, %[[LENGTH]])
  // CHECK: %[[J:\w+]] = arith.select %[[OK]]
  // CHECK-NEXT: %x = kernel.load %a[%i, %[[J]]]
  // CHECK-NEXT: kernel.store %a[%i, %[[J]]], %x
  %s = kernel.view %a[%i, 2:%n:3]
  %x = kernel.load %s[%k] : f32
  kernel.store %s[%k], %x
}

// Of 0 to 9, [1:] and then [::-2] leave 9, 7, 5, 3 and 1.
// CHECK-LABEL: @constant_slices(
kernel.func @constant_slices(%out: !kernel.array<?xi64, global>) {
  // CHECK-NOT: kernel.assert
  // CHECK-DAG: %[[FIVE:\w+]] = arith.constant 5 : i64
  // CHECK-DAG: %[[SEVEN:\w+]] = arith.constant 7 : i64
  // CHECK: kernel.store %table[%[[SEVEN]]], %[[FIVE]]
  %table = kernel.local : !kernel.array<10xi64, local>
  %rest = kernel.view %table[1:]
  %odd = kernel.view %rest[::-2]
  %one = arith.constant 1 : i64
  %length = kernel.extent %odd, 0
  kernel.store %odd[%one], %length
}

// CHECK-LABEL: @placement(
kernel.func @placement(%out: !kernel.array<?xi64, global>, %a: !matrix, %i: i64, %p: i64, %q: i64) {
  // CHECK-NEXT: kernel.store %out[%i], %p
  // CHECK-NEXT: kernel.store %out[%i], %q
  %s = kernel.view %a[%i, span(%p, %q, 4)]
  %index, %unused = kernel.placement %s, 0
  %start, %step = kernel.placement %s, 1
  kernel.store %out[%index], %start
  kernel.store %out[%index], %step
}

// CHECK-LABEL: @fields(
kernel.func @fields(%bodies: !bodies, %i: i64, %k: i64) {
  // CHECK-NEXT: %x = kernel.load %bodies[%i, %k] field "position" : f32
  // CHECK-NEXT: kernel.store %bodies[%i], %x field "mass"
  %heights = kernel.view %bodies[:, %k] field "position"
  %body = kernel.view %bodies[%i]
  %x = kernel.load %heights[%i] : f32
  kernel.store %body[], %x field "mass"
}

// A quiet load gives 0 past the end of its slice, and is no fault.
// CHECK-LABEL: @quiet(
kernel.func @quiet(%a: !vector, %k: i64) {
  // CHECK-NOT: kernel.assert
  // CHECK: %[[J:\w+]] = arith.select
  // CHECK-NEXT: kernel.load %a[%[[J]]] {quiet}
  %s = kernel.view %a[1:]
  %x = kernel.load %s[%k] {quiet} : f32
  kernel.store %a[%k], %x
}

// CHECK-LABEL: @whole_arrays_stay(
kernel.func @whole_arrays_stay(%a: !matrix, %i: i64) {
  // CHECK-NEXT: %n = kernel.extent %a, 1
  // CHECK-NEXT: %x = kernel.load %a[%i, %n] {written = ["", "unsigned"]} : f32
  // CHECK-NEXT: kernel.store %a[%n, %i] safe [0], %x
  // CHECK-NEXT: }
  %n = kernel.extent %a, 1
  %x = kernel.load %a[%i, %n] {written = ["", "unsigned"]} : f32
  kernel.store %a[%n, %i] safe [0], %x
}

// An index space has no memory, so only the arithmetic of its views is left.
// CHECK-LABEL: @in_an_index_space
// CHECK-NOT:   kernel.index_space
// CHECK:       %[[START:.*]] = arith.minsi %{{.*}}, %n
// CHECK-NOT:   kernel.placement
// CHECK:       kernel.store %out[%[[START]]], %n
kernel.func @in_an_index_space(%out: !kernel.array<?xi64, global>, %n: i64) {
  %space = "kernel.index_space"(%n) : (i64) -> !kernel.array<?x3xf32, local>
  %rest = kernel.view %space[2:, :]
  %start, %step = kernel.placement %rest, 0
  kernel.store %out[%start], %n
}
