// RUN: pumice-opt %s -p merge-atomics | filecheck %s

!floats = !kernel.array<?xf32, global>

// CHECK-LABEL: @neighbours_merge(
// CHECK-NEXT: requires ["address(a) % 8 == 0"]
// CHECK: low.update add %a[%even], %x, %y
// CHECK-NOT: low.update
kernel.func @neighbours_merge(%a: !floats, %at: i64, %x: f32, %y: f32) block [64, 1, 1] {
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  %even = arith.muli %at, %two overflow<nsw> : i64
  %odd = arith.addi %even, %one overflow<nsw> : i64
  %0 = low.update add %a[%odd], %y : f32
  %1 = low.update add %a[%even], %x : f32
}

// CHECK-LABEL: @an_add_whose_result_is_used_stays(
// CHECK: low.update add %a[%even], %x : f32
// CHECK: low.update add %a[%odd], %old : f32
kernel.func @an_add_whose_result_is_used_stays(%a: !floats, %at: i64, %x: f32) block [64, 1, 1] {
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  %even = arith.muli %at, %two overflow<nsw> : i64
  %odd = arith.addi %even, %one overflow<nsw> : i64
  %old = low.update add %a[%even], %x : f32
  %0 = low.update add %a[%odd], %old : f32
}
