// RUN: pumice-opt %s -p lower-exits | filecheck %s

!ints = !kernel.array<?xi64, global>

// CHECK-LABEL: @own_flag_serves(
// CHECK: scf.while (%[[K:\w+]] = %zero, %[[DONE:\w+]] = %no) : (i64, i1)
// CHECK: %[[UNDONE:\w+]] = arith.xori %[[DONE]]
// CHECK-NEXT: %[[BELOW:\w+]] = arith.cmpi slt, %[[K]], %n
// CHECK-NEXT: %[[GOING:\w+]] = arith.andi %[[UNDONE]], %[[BELOW]]
// CHECK-NEXT: scf.condition(%[[GOING]])
// CHECK: %x = kernel.load %a[%k]
// CHECK-NEXT: %found = arith.cmpi eq, %x, %i
// CHECK-NEXT: %[[NEXT:\w+]] = arith.addi %k, %one
// CHECK-NEXT: scf.yield %[[NEXT]], %found
kernel.func @own_flag_serves(%a: !ints, %n: i64) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %no = arith.constant false
  %any = scf.for %k = %zero to %n step %one iter_args(%done = %no) -> (i1) : i64 {
    %x = kernel.load %a[%k] safe [0] : i64
    %found = arith.cmpi eq, %x, %i : i64
    %now = arith.ori %done, %found : i1
    schedule.exit %now
    scf.yield %now : i1
  }
  %bit = arith.extui %any : i1 to i64
  kernel.store %a[%i] safe [0], %bit
}

// CHECK-LABEL: @flag_is_added(
// CHECK: %[[NO:\w+]] = arith.constant false
// CHECK: scf.while (%{{\w+}} = %one, %{{\w+}} = %n, %{{\w+}} = %[[NO]]) : (i64, i64, i1)
// CHECK-NOT: {{low.poll|schedule.exit}}
// CHECK: scf.yield %{{\w+}}, %both, %empty
kernel.func @flag_is_added(%a: !ints, %n: i64) over ["size(0)"] {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %common = scf.for %k = %one to %n step %one iter_args(%bits = %n) -> (i64) : i64 {
    %x = kernel.load %a[%k] safe [0] : i64
    %both = arith.andi %bits, %x : i64
    %empty = arith.cmpi eq, %both, %zero : i64
    schedule.exit %empty
    scf.yield %both : i64
  }
  kernel.store %a[%zero] safe [0], %common
}

// CHECK-LABEL: @fault_ends_the_loop(
// CHECK: scf.while
// CHECK: low.poll
// CHECK: scf.condition
kernel.func @fault_ends_the_loop(%a: !ints, %n: i64) over ["size(0)"] {
  %one = arith.constant 1 : i64
  %no = arith.constant false
  %any = scf.for %k = %one to %n step %one iter_args(%done = %no) -> (i1) : i64 {
    %x = kernel.load %a[%k] : i64
    %found = arith.cmpi eq, %x, %n : i64
    %now = arith.ori %done, %found : i1
    schedule.exit %now
    scf.yield %now : i1
  }
}

// CHECK-LABEL: @threads_of_a_team_do_not_poll(
// CHECK: scf.while
// CHECK-NOT: low.poll
kernel.func @threads_of_a_team_do_not_poll(%a: !ints, %n: i64) block [32, 1, 1] {
  %one = arith.constant 1 : i64
  %all = arith.constant -1 : i32
  %no = arith.constant false
  %any = scf.for %k = %one to %n step %one iter_args(%done = %no) -> (i1) : i64 {
    %x = kernel.load %a[%k] : i64
    %found = arith.cmpi eq, %x, %n : i64
    %votes = low.ballot %found, %all : i32
    %agreed = arith.cmpi eq, %votes, %all : i32
    %now = arith.ori %done, %agreed : i1
    schedule.exit %now
    scf.yield %now : i1
  }
}

// CHECK-LABEL: @loop_with_no_exit(
// CHECK: scf.for
kernel.func @loop_with_no_exit(%a: !ints, %n: i64) over ["size(0)"] {
  %one = arith.constant 1 : i64
  scf.for %k = %one to %n step %one : i64 {
    kernel.store %a[%k], %k
  }
}
