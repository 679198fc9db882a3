// RUN: pumice-opt %s -p assume-bounds,fix-trips | filecheck %s

!ints = !kernel.array<?xi64, global>

// The count of trips gives away the radius, which becomes a constant outside the loop too.
// CHECK-LABEL: @window_of_three(
// CHECK: requires {{.*}}"r * 2 + 1 == 3"
// CHECK: %[[ONE:\w+]] = arith.constant 1 : i64
// CHECK-NOT: scf.for
// CHECK-COUNT-3: kernel.store %a
// CHECK-NEXT: kernel.store %c[%i], %[[ONE]]
kernel.func @window_of_three(%a: !ints, %c: !ints, %r: i64) over ["size(0)"]
    lacks ["16 <= r * 2 + 1", "r * 2 + 1 == 1", "r * 2 + 1 == 2"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %first = arith.subi %i, %r : i64
  %last = arith.addi %i, %r : i64
  %stop = arith.addi %last, %one : i64
  // expected-remark @below {{unrolled, since this launch makes 3 trips}}
  scf.for %k = %first to %stop step %one : i64 {
    kernel.store %a[%k], %i
  }
  kernel.store %c[%i], %r
}

// CHECK-LABEL: @long_window_counts_from_zero(
// CHECK: %[[ZERO:\w+]] = arith.constant 0 : i64
// CHECK: scf.for %[[TRIP:\w+]] = %[[ZERO]] to
// CHECK-NEXT: %[[K:\w+]] = arith.addi %i, %[[TRIP]]
// CHECK-NEXT: kernel.store %a[%[[K]]]
kernel.func @long_window_counts_from_zero(%a: !ints, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %stop = arith.addi %i, %n : i64
  scf.for %k = %i to %stop step %one : i64 {
    kernel.store %a[%k], %i
  }
}

// CHECK-LABEL: @these_loops_stay(
kernel.func @these_loops_stay(%a: !ints, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  // CHECK: scf.for %long = %zero to %n step %one
  scf.for %long = %zero to %n step %one : i64 {
    kernel.store %a[%long], %i
  }
  // CHECK: scf.for %ragged = %i to %n step %one
  scf.for %ragged = %i to %n step %one : i64 {
    kernel.store %a[%ragged], %i
  }
  // CHECK: scf.for %stepping = %zero to %two step %two
  scf.for %stepping = %zero to %two step %two : i64 {
    kernel.store %a[%stepping], %i
  }
  // CHECK: scf.for %outer = %zero to %two step %one
  scf.for %outer = %zero to %two step %one : i64 {
    scf.for %inner = %zero to %n step %one : i64 {
      kernel.store %a[%inner], %outer
    }
  }
  // CHECK: scf.for %leaving = %zero to %two step %one
  scf.for %leaving = %zero to %two step %one : i64 {
    %done = arith.cmpi sge, %leaving, %i : i64
    schedule.exit %done
  }
}

// CHECK-LABEL: @small_launch(
// CHECK: scf.for
kernel.func @small_launch(%a: !ints) over ["size(0)"] {
  %one = arith.constant 1 : i64
  %three = arith.constant 3 : i64
  scf.for %k = %one to %three step %one : i64 {
    kernel.store %a[%k], %k
  }
}
