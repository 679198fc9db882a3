// RUN: pumice-opt %s -p expand-ids | filecheck %s

!ints = !kernel.array<?x?xi64, global>

// CHECK-LABEL: @by_size(
kernel.func @by_size(%out: !ints) over ["size(0)", "size(1)"] {
  // CHECK-NEXT: %j = kernel.global_id 1
  // CHECK-NEXT: kernel.store
  %unused = kernel.nth_id 2 of 3
  %j = kernel.nth_id 1 of 2
  kernel.store %out[%j, %j], %j
}

// CHECK-LABEL: @by_blocks(
// CHECK-NEXT: requires ["grid(2) <= 1"]
kernel.func @by_blocks(%out: !ints) block [32, 8, 1] {
  // CHECK-NEXT: %[[BLOCK:\w+]] = kernel.block_idx y
  // CHECK-NEXT: %[[HEIGHT:\w+]] = arith.constant 8
  // CHECK-NEXT: %[[FIRST:\w+]] = arith.muli %[[BLOCK]], %[[HEIGHT]]
  // CHECK-NEXT: %[[THREAD:\w+]] = kernel.thread_idx y
  // CHECK-NEXT: %j = arith.addi %[[FIRST]], %[[THREAD]]
  %j = kernel.nth_id 1 of 2
  kernel.store %out[%j, %j], %j
}

// CHECK-LABEL: @with_no_launch_yet(
kernel.func @with_no_launch_yet(%out: !ints) {
  // CHECK-NEXT: %j = kernel.nth_id 1 of 2
  %j = kernel.nth_id 1 of 2
  kernel.store %out[%j, %j], %j
}
