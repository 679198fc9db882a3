// RUN: pumice-opt %s -p guard-grid-barriers | filecheck %s

// CHECK-LABEL: @a_barrier_may_fault(
// CHECK-SAME: low.max_blocks = 32767
kernel.func @a_barrier_may_fault() block [32, 1, 1] {
  // CHECK-NEXT: %[[WHOLE:\w+]] = low.grid_barrier
  // CHECK-NEXT: kernel.assert %[[WHOLE]], "a block has finished without reaching
  kernel.grid_barrier
}

// CHECK-LABEL: @other_barriers_stay(
// CHECK-NOT: low.max_blocks
kernel.func @other_barriers_stay() block [32, 1, 1] {
  // CHECK: kernel.warp_barrier
  // CHECK-NEXT: kernel.barrier
  kernel.warp_barrier
  kernel.barrier
}
