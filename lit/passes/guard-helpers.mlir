// RUN: pumice-opt %s -p guard-helpers | filecheck %s

// CHECK-LABEL: @a_helper_skips_atomics_and_their_loops(
kernel.func @a_helper_skips_atomics_and_their_loops(%a: !kernel.array<?xi32, global>, %n: i32) block [1, 1, 1] attributes {graphics.stage = "fragment"} {
  // CHECK: scf.while
  // CHECK: graphics.is_helper
  // CHECK: scf.if
  // CHECK-NEXT: low.update add
  // CHECK: graphics.is_helper
  // CHECK: scf.condition
  scf.while () : () -> () {
    %old = low.update add %a[%n], %n : i32
    %more = arith.cmpi slt, %old, %n : i32
    scf.condition(%more)
  } do {
    scf.yield
  }
}

// CHECK-LABEL: @its_own_fault_ends_a_loop_that_polls(
kernel.func @its_own_fault_ends_a_loop_that_polls(%ok: i1) block [1, 1, 1] attributes {graphics.stage = "fragment"} {
  // CHECK: [[GOING:%.*]] = low.alloca
  // CHECK: scf.while
  // CHECK: low.read [[GOING]]
  // CHECK: scf.condition
  // CHECK: low.write [[GOING]]
  // CHECK-NEXT: kernel.assert
  scf.while () : () -> () {
    %going = low.poll
    scf.condition(%going)
  } do {
    kernel.assert %ok, "bad"
    scf.yield
  }
}

// CHECK-LABEL: @other_stages_have_no_helpers(
kernel.func @other_stages_have_no_helpers(%a: !kernel.array<?xi32, global>, %n: i32) block [1, 1, 1] attributes {graphics.stage = "vertex"} {
  // CHECK-NOT: is_helper
  %old = low.update add %a[%n], %n : i32
}
