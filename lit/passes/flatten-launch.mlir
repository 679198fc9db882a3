// RUN: pumice-opt %s -p flatten-launch | filecheck %s

!matrix = !kernel.array<?x?xf32, global>

// CHECK-LABEL: @broadcast(
// CHECK-SAME: over ["size(0) * size(1)"]
// CHECK-NEXT: requires [{{.*}}stride(a, 0) == stride(a, 1) * size(1){{.*}}]
// CHECK-NOT: schedule.wanted
// CHECK: %[[FLAT:\w+]] = kernel.global_id 0
// CHECK: %[[COLUMN:\w+]] = kernel.mod
// CHECK: kernel.load %a[%{{\w+}}, %[[FLAT]]]
// CHECK: kernel.load %b[%[[COLUMN]]]
// CHECK: kernel.store %a[%{{\w+}}, %[[FLAT]]]
kernel.func @broadcast(%a: !matrix, %b: !kernel.array<?xf32, global>) over ["size(0)", "size(1)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %x = kernel.load %a[%i, %j] safe [0, 1] : f32
  %y = kernel.load %b[%j] safe [0] : f32
  %z = arith.mulf %x, %y : f32
  kernel.store %a[%i, %j] safe [0, 1], %z
}

// CHECK-LABEL: @transposed(
// CHECK-SAME: over ["size(0)", "size(1)"]
kernel.func @transposed(%a: !matrix, %b: !matrix) over ["size(0)", "size(1)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %x = kernel.load %b[%j, %i] safe [0, 1] : f32
  kernel.store %a[%i, %j] safe [0, 1], %x
}

// A fault must still name the item's own indices.
// CHECK-LABEL: @checked(
// CHECK-SAME: over ["size(0)", "size(1)"]
kernel.func @checked(%a: !matrix, %x: f32) over ["size(0)", "size(1)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  kernel.store %a[%i, %j], %x
}
