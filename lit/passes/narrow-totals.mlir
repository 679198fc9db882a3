// RUN: pumice-opt %s -p assume-bounds,narrow-totals | filecheck %s

!ints = !kernel.array<?xi64, global>

// CHECK-LABEL: @count_of_matches(
// CHECK: %[[COUNT:\w+]] = scf.for {{.*}} iter_args(%[[T:\w+]] = %{{\w+}}) -> (i32)
// CHECK: arith.addi %[[T]], %{{\w+}} : i32
// CHECK: %[[WIDE:\w+]] = arith.extsi %[[COUNT]] : i32 to i64
// CHECK-NEXT: kernel.store %c[%i] safe [0], %[[WIDE]]
kernel.func @count_of_matches(%c: !ints, %a: !ints, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %count = scf.for %k = %zero to %n step %one iter_args(%t = %zero) -> (i64) : i64 {
    %x = kernel.load %a[%k] safe [0] : i64
    %same = arith.cmpi eq, %x, %i : i64
    %bit = arith.extui %same : i1 to i64
    %more = arith.addi %t, %bit : i64
    scf.yield %more : i64
  }
  kernel.store %c[%i] safe [0], %count
}

// CHECK-LABEL: @count_under_a_condition(
// CHECK: scf.for {{.*}} iter_args(%[[T:\w+]] = %{{\w+}}) -> (i32)
// CHECK: %[[MORE:\w+]] = arith.addi %[[T]], %{{\w+}} : i32
// CHECK-NEXT: arith.select %same, %[[MORE]], %[[T]] : i32
kernel.func @count_under_a_condition(%c: !ints, %a: !ints, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %count = scf.for %k = %zero to %n step %one iter_args(%t = %zero) -> (i64) : i64 {
    %x = kernel.load %a[%k] safe [0] : i64
    %same = arith.cmpi eq, %x, %i : i64
    %more = arith.addi %t, %one : i64
    %next = arith.select %same, %more, %t : i64
    scf.yield %next : i64
  }
  kernel.store %c[%i] safe [0], %count
}

// CHECK-LABEL: @sum_of_data(
// CHECK-NOT: i32
kernel.func @sum_of_data(%c: !ints, %a: !ints, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %zero) -> (i64) : i64 {
    %x = kernel.load %a[%k] safe [0] : i64
    %more = arith.addi %t, %x : i64
    scf.yield %more : i64
  }
  kernel.store %c[%zero] safe [0], %sum
}

// CHECK-LABEL: @last_trip_overflows(
// CHECK-NOT: i32
kernel.func @last_trip_overflows(%c: !ints) over ["size(0)"] attributes {schedule.wanted} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  %half = arith.constant 1073741824 : i64
  %sum = scf.for %k = %zero to %two step %one iter_args(%t = %zero) -> (i64) : i64 {
    %more = arith.addi %t, %half : i64
    scf.yield %more : i64
  }
  kernel.store %c[%zero] safe [0], %sum
}

// CHECK-LABEL: @too_many_trips(
// CHECK-NOT: i32
kernel.func @too_many_trips(%c: !ints, %n: i64) over ["size(0)"]
    lacks ["n <= 1073741824"] attributes {schedule.wanted} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %count = scf.for %k = %zero to %n step %one iter_args(%t = %zero) -> (i64) : i64 {
    %more = arith.addi %t, %one : i64
    scf.yield %more : i64
  }
  kernel.store %c[%zero] safe [0], %count
}

// CHECK-LABEL: @small_launch(
// CHECK-NOT: i32
kernel.func @small_launch(%c: !ints, %n: i64) over ["size(0)"] {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %count = scf.for %k = %zero to %n step %one iter_args(%t = %zero) -> (i64) : i64 {
    %more = arith.addi %t, %one : i64
    scf.yield %more : i64
  }
  kernel.store %c[%zero] safe [0], %count
}
