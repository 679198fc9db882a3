// RUN: pumice-opt %s -p pause-blocks | filecheck %s

// CHECK-LABEL: @mirror(
// CHECK-SAME: low.max_blocks = 2048
// A value has a place for each thread, or one if they agree on it. The shared array stays.
// CHECK-DAG: %x = kernel.shared : !kernel.array<1x256xi32, shared>
// CHECK-DAG: %same = kernel.shared : !kernel.array<1x1xi32, shared>
// CHECK-DAG: %s = kernel.shared : !kernel.array<256xi32, shared>
// CHECK: %state = low.pooled -128
// CHECK: %[[NEXT:\w+]] = scf.while
// The first state saves, and pauses before state 1.
// CHECK: low.write %x[
// CHECK-NEXT: kernel.barrier
// CHECK: low.write %same[
// CHECK-NEXT: arith.constant 1073741825 : i32
// The second computes the thread's index again, asks whether the grid is whole, and finishes.
// CHECK: kernel.thread_idx x
// CHECK: low.read %x[
// CHECK: low.read %state[
// CHECK: kernel.assert
// CHECK: arith.constant -1 : i32
// CHECK: low.write %state[%{{\w+}}], %[[NEXT]]
kernel.func @mirror(%a: !kernel.array<?xi32, global>) block [256, 1, 1] {
  %s = kernel.shared : !kernel.array<256xi32, shared>
  %t = kernel.thread_idx x : i32
  %b = kernel.block_idx x : i32
  %x = low.read %a[%t] : i32
  %same = low.read %a[%b] : i32
  low.write %s[%t], %x
  %whole = low.grid_barrier
  kernel.assert %whole, "parted"
  low.write %a[%t], %x
  low.write %s[%t], %same
}
