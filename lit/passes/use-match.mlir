// RUN: pumice-opt %s -p use-match | filecheck %s

!ints = !kernel.array<?xi64, global>

// CHECK-LABEL: @only_the_marked_loop_becomes_the_instruction(
kernel.func @only_the_marked_loop_becomes_the_instruction(%out: !ints, %key: i32) block [32, 1, 1] {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %size = arith.constant 32 : i64
  // CHECK: %[[ALL:\w+]] = arith.constant -1 : i32
  // CHECK-NEXT: %[[BITS:\w+]] = cuda.ptx "match.any.sync.b32 %0, %1, %2;"(%key, %[[ALL]])
  // CHECK-NEXT: %mask = arith.extui %[[BITS]]
  %mask = scf.for %lane = %zero to %size step %one iter_args(%so_far = %zero) -> (i64) : i64 {
    %theirs = kernel.shuffle %key, %lane : i32
    %is_same = arith.cmpi eq, %theirs, %key : i32
    %bit = arith.extui %is_same : i1 to i64
    %placed = arith.shli %bit, %lane : i64
    %more = arith.ori %so_far, %placed : i64
    scf.yield %more : i64
  } {kernel.match_any}
  // CHECK-NEXT: scf.for
  // CHECK-NEXT: kernel.shuffle
  scf.for %k = %zero to %size step %one : i64 {
    %other = kernel.shuffle %mask, %k : i64
    kernel.store %out[%k], %other
  }
}
