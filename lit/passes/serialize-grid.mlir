// RUN: pumice-opt %s -p 'serialize-grid{shared_bytes=32768}' | filecheck %s

// CHECK-LABEL: @mirror(
// CHECK-NEXT: grid ["1", "1", "1"]
// CHECK-NEXT: requires ["grid(0) * grid(1) * grid(2) <= 16"]
// CHECK-SAME: low.max_blocks = 31
// Each block has a state, and a copy of what outlasts the barrier.
// CHECK-DAG: %states = kernel.shared : !kernel.array<16xi32, shared>
// CHECK-DAG: %x = low.alloca : !kernel.array<1x16xi32, local>
// CHECK-DAG: %s = kernel.shared : !kernel.array<256x16xi32, shared>
// CHECK: scf.while
// CHECK: scf.for %block =
// CHECK-NEXT: low.read %states[%block]
// CHECK: %b = arith.remui %block,
// CHECK-NOT: low.grid_barrier
// CHECK: low.write %states[%block]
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
