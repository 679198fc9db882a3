// RUN: pumice-opt %s -p count-loops | filecheck %s

!ints = !kernel.array<?xi64, global>

// CHECK-LABEL: @search_with_a_break(
// CHECK-NOT: scf.while
// CHECK: %[[STOP:\w+]] = arith.maxsi {{.*}}%n
// CHECK: %[[END:\w+]], %{{\w+}} = scf.for %k = %zero to %n step %one iter_args(%[[AT:\w+]] = %[[STOP]], %[[DONE:\w+]] = %no)
// CHECK-NEXT: %[[GOING:\w+]] = arith.xori %[[DONE]], %yes
// CHECK-NEXT: %{{\w+}}, %[[FOUND:\w+]] = scf.if %[[GOING]]
// CHECK-NEXT: kernel.load %a[%k]
// CHECK: arith.select %found, %next, %[[AT]]
// CHECK: } else {
// CHECK-NEXT: scf.yield %[[AT]], %[[DONE]]
// CHECK-NEXT: }
// CHECK-NEXT: schedule.exit %[[FOUND]]
// CHECK: kernel.store %c[%i] safe [0], %[[END]]
kernel.func @search_with_a_break(%c: !ints, %a: !ints, %n: i64) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %no = arith.constant false
  %yes = arith.constant true
  %end, %any = scf.while (%at = %zero, %done = %no) : (i64, i1) -> (i64, i1) {
    %below = arith.cmpi slt, %at, %n : i64
    %undone = arith.xori %done, %yes : i1
    %going = arith.andi %undone, %below : i1
    scf.condition(%going) %at, %done : i64, i1
  } do {
  ^bb0(%k: i64, %unused: i1):
    %x = kernel.load %a[%k] safe [0] : i64
    %found = arith.cmpi eq, %x, %i : i64
    %next = arith.addi %k, %one : i64
    scf.yield %next, %found : i64, i1
  }
  kernel.store %c[%i] safe [0], %end
}

// The counter is left at the trip whose test fails.
// CHECK-LABEL: @condition_that_loads(
// CHECK-NOT: scf.while
// CHECK: scf.for %k = %zero to %n step %one
// CHECK: kernel.load %a[%k]
// CHECK: arith.select %differs, %{{\w+}}, %k : i64
// CHECK: schedule.exit
kernel.func @condition_that_loads(%c: !ints, %a: !ints, %n: i64) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %no = arith.constant false
  %end = scf.while (%at = %zero) : (i64) -> i64 {
    %below = arith.cmpi slt, %at, %n : i64
    %going = scf.if %below -> (i1) {
      %x = kernel.load %a[%at] safe [0] : i64
      %differs = arith.cmpi ne, %x, %i : i64
      scf.yield %differs : i1
    } else {
      scf.yield %no : i1
    }
    scf.condition(%going) %at : i64
  } do {
  ^bb0(%k: i64):
    %next = arith.addi %k, %one : i64
    scf.yield %next : i64
  }
  kernel.store %c[%i] safe [0], %end
}

// CHECK-LABEL: @these_loops_stay(
// CHECK-COUNT-4: scf.while
kernel.func @these_loops_stay(%a: !ints, %n: i64) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  // It counts in twos.
  %even = scf.while (%at = %i) : (i64) -> i64 {
    %below = arith.cmpi slt, %at, %n : i64
    scf.condition(%below) %at : i64
  } do {
  ^bb0(%k: i64):
    kernel.store %a[%k], %i
    %next = arith.addi %k, %two : i64
    scf.yield %next : i64
  }
  // It accesses no memory.
  %idle = scf.while (%at = %i) : (i64) -> i64 {
    %below = arith.cmpi slt, %at, %n : i64
    scf.condition(%below) %at : i64
  } do {
  ^bb0(%k: i64):
    %next = arith.addi %k, %one : i64
    scf.yield %next : i64
  }
  // Its bound moves.
  %chase = scf.while (%at = %i) : (i64) -> i64 {
    %stop = arith.subi %n, %at : i64
    %below = arith.cmpi slt, %at, %stop : i64
    scf.condition(%below) %at : i64
  } do {
  ^bb0(%k: i64):
    kernel.store %a[%k], %i
    %next = arith.addi %k, %one : i64
    scf.yield %next : i64
  }
  // Its last test has an effect.
  %eager = scf.while (%at = %i) : (i64) -> i64 {
    kernel.store %a[%at], %i
    %below = arith.cmpi slt, %at, %n : i64
    scf.condition(%below) %at : i64
  } do {
  ^bb0(%k: i64):
    %next = arith.addi %k, %one : i64
    scf.yield %next : i64
  }
}

// CHECK-LABEL: @loop_that_may_wait_for_another_thread(
// CHECK-NOT: scf.for
kernel.func @loop_that_may_wait_for_another_thread(%a: !ints, %n: i64) over ["size(0)"] {
  %one = arith.constant 1 : i64
  %end = scf.while (%at = %one) : (i64) -> i64 {
    %below = arith.cmpi slt, %at, %n : i64
    scf.condition(%below) %at : i64
  } do {
  ^bb0(%k: i64):
    %old = kernel.atomic add %a[%k], %one : i64
    kernel.store %a[%old], %k
    %next = arith.addi %k, %one : i64
    scf.yield %next : i64
  }
}

// CHECK-LABEL: @launch_by_blocks(
// CHECK-NOT: scf.for
kernel.func @launch_by_blocks(%a: !ints, %n: i64) block [32, 1, 1] {
  %one = arith.constant 1 : i64
  %end = scf.while (%at = %one) : (i64) -> i64 {
    %below = arith.cmpi slt, %at, %n : i64
    scf.condition(%below) %at : i64
  } do {
  ^bb0(%k: i64):
    kernel.store %a[%k], %k
    %next = arith.addi %k, %one : i64
    scf.yield %next : i64
  }
}
