// RUN: pumice-opt %s -p refuse-races
// Notes and help show only where an error is not expected.
// RUN: grep -v expected- %s | not pumice-opt -p refuse-races 2>&1 | filecheck %s

!ints = !kernel.array<?xi64, global>

kernel.func @one_thread_passes_the_guard(%a: !ints, %k: i64) block [32, 1, 1] {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %is_first = arith.cmpi eq, %i, %zero : i64
  scf.if %is_first {
    %old = kernel.load %a[%k] : i64
    %new = arith.muli %old, %k : i64
    kernel.store %a[%k], %new
  }
}

kernel.func @marked_update_loses_nothing(%a: !ints, %k: i64) over ["2"] {
  %old = kernel.load %a[%k] : i64
  %new = arith.addi %old, %k : i64
  kernel.store %a[%k], %new {update}
}

kernel.func @every_thread_updates_one_element(%a: !ints, %k: i64) block [32, 1, 1] {
  %t = kernel.thread_idx x : i64
  // CHECK: note: the old value is read here
  %old = kernel.load %a[%k] : i64
  %new = arith.maxsi %old, %t : i64
  // expected-error@below {{several threads update one element of `a` here}}
  // CHECK: help: use `pm.atomic.max`
  kernel.store %a[%k], %new
}
