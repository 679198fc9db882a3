// RUN: pumice-opt %s -p narrow-indices | filecheck %s

// CHECK-LABEL: @small_launch(
kernel.func @small_launch() block [256, 1, 1] requires ["grid(0) <= 4194304"] {
  %block = kernel.block_idx x : i64
  %thread = kernel.thread_idx x : i64
  %size = arith.constant 256 : i64
  // CHECK: %first = arith.muli %block, {{%\w+}} overflow<nsw> : i32
  // CHECK-NEXT: %i = arith.addi %first, %thread overflow<nsw> : i32
  %first = arith.muli %block, %size : i64
  %i = arith.addi %first, %thread : i64
}

// CHECK-LABEL: @any_integer_may_wrap(
kernel.func @any_integer_may_wrap(%n: i64) block [256, 1, 1] {
  %thread = kernel.thread_idx x : i64
  // CHECK: %[[WIDE:\w+]] = arith.extsi %thread : i32 to i64
  // CHECK-NEXT: arith.addi %n, %[[WIDE]] : i64
  %i = arith.addi %n, %thread : i64
}

// CHECK-LABEL: @hash_keeps_its_high_bits(
kernel.func @hash_keeps_its_high_bits() block [256, 1, 1] {
  %thread = kernel.thread_idx x : i64
  %prime = arith.constant 2654435761 : i64
  %by = arith.constant 32 : i64
  // CHECK: %hash = arith.muli {{.*}} : i64
  // CHECK-NEXT: %top = arith.shrsi %hash, %by : i64
  %hash = arith.muli %thread, %prime : i64
  %top = arith.shrsi %hash, %by : i64
}

// The remainder is small, but it depends on every bit of the dividend.
// CHECK-LABEL: @remainder_of_a_wide_value(
kernel.func @remainder_of_a_wide_value(%n: i64) {
  %seven = arith.constant 7 : i64
  // CHECK: arith.remui %n, %seven : i64
  %r = arith.remui %n, %seven : i64
}

// CHECK-LABEL: @counter_steps_past_its_bound(
kernel.func @counter_steps_past_its_bound() {
  %zero = arith.constant 0 : i64
  %step = arith.constant 1000 : i64
  %near = arith.constant 100000 : i64
  %far = arith.constant 2147483647 : i64
  // CHECK: scf.for %j = {{.*}} : i32
  scf.for %j = %zero to %near step %step : i64 {
  }
  // CHECK: scf.for %k = %zero to %far step %step : i64
  scf.for %k = %zero to %far step %step : i64 {
  }
}

// CHECK-LABEL: @division_by_a_launch_value(
kernel.func @division_by_a_launch_value(%a: i32, %wide: i64, %d: i32, %e: i64, %any: i32) lacks ["1 <= any"] {
  // CHECK-NEXT: requires ["1 <= d", "d <= 1073741824"]
  // CHECK: low.launch_value "(4611686018427387904 // d + 1) // 4294967296" : i32
  // CHECK-NOT: arith.divui %a, %d
  %q = arith.divui %a, %d : i32
  // CHECK: arith.divui %wide, %e
  %too_wide = arith.divui %wide, %e : i64
  // CHECK: arith.divui %a, %any
  %by_any = arith.divui %a, %any : i32
}
