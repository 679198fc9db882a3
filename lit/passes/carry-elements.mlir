// RUN: pumice-opt %s -p assume-bounds,carry-elements | filecheck %s

!floats = !kernel.array<?xf32, global>
!matrix = !kernel.array<?x?xf32, global>

// CHECK-LABEL: @sum_in_memory(
// CHECK-NEXT: requires {{.*}}"apart(a, c)", "1 <= n"
// CHECK: %[[FIRST:\w+]] = kernel.load %c[%i]
// CHECK-NEXT: %[[SUM:\w+]] = scf.for {{.*}} iter_args(%[[T:\w+]] = %[[FIRST]])
// CHECK-NEXT: %x = kernel.load %a[%k]
// CHECK-NEXT: %more = arith.addf %[[T]], %x
// CHECK-NEXT: scf.yield %more
// CHECK-NEXT: }
// CHECK-NEXT: kernel.store %c[%i] safe [0], %[[SUM]]
kernel.func @sum_in_memory(%c: !floats, %a: !floats, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %t = kernel.load %c[%i] safe [0] : f32
    %x = kernel.load %a[%k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    kernel.store %c[%i] safe [0], %more
  }
}

// CHECK-LABEL: @earlier_store_gives_the_first_value(
// CHECK-NOT: kernel.{{load|store}}
// CHECK: %[[LAST:\w+]] = scf.for {{.*}} iter_args(%{{\w+}} = %x)
// CHECK-NOT: kernel.load
// CHECK: kernel.store %c[%i] safe [0], %[[LAST]]
kernel.func @earlier_store_gives_the_first_value(%c: !floats, %x: f32, %n: i64) over ["size(0)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  kernel.store %c[%i] safe [0], %x
  scf.for %k = %one to %n step %one : i64 {
    %t = kernel.load %c[%i] safe [0] : f32
    %more = arith.mulf %t, %x : f32
    kernel.store %c[%i] safe [0], %more
  }
}

// CHECK-LABEL: @recurrence_keeps_its_stores(
// CHECK: %[[START:\w+]] = arith.subi %one, %one
// CHECK-NEXT: %[[FIRST:\w+]] = kernel.load %s[%i, %[[START]]]
// CHECK-NEXT: scf.for {{.*}} iter_args(%[[T:\w+]] = %[[FIRST]])
// CHECK: %more = arith.addf %[[T]], %x
// CHECK-NEXT: kernel.store %s[%i, %k] safe [0, 1], %more
// CHECK-NEXT: scf.yield %more
kernel.func @recurrence_keeps_its_stores(%s: !matrix, %x: f32, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %one to %n step %one : i64 {
    %before = arith.subi %k, %one : i64
    %t = kernel.load %s[%i, %before] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    kernel.store %s[%i, %k] safe [0, 1], %more
  }
}

// CHECK-LABEL: @another_element(
// CHECK: scf.for
// CHECK-NEXT: kernel.load %c
kernel.func @another_element(%c: !floats, %a: !floats, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %t = kernel.load %c[%k] safe [0] : f32
    %x = kernel.load %a[%k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    kernel.store %c[%i] safe [0], %more
  }
}

// CHECK-LABEL: @second_store(
// CHECK: scf.for
// CHECK-NEXT: kernel.load %c
kernel.func @second_store(%c: !floats, %a: !floats, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %t = kernel.load %c[%i] safe [0] : f32
    %x = kernel.load %a[%k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    kernel.store %c[%i] safe [0], %more
    kernel.store %c[%k] safe [0], %x
  }
}

// CHECK-LABEL: @checked_load(
// CHECK: scf.for
// CHECK-NEXT: kernel.load %c
kernel.func @checked_load(%c: !floats, %a: !floats, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %t = kernel.load %c[%i] : f32
    %x = kernel.load %a[%k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    kernel.store %c[%i] safe [0], %more
  }
}

// CHECK-LABEL: @overlapping_arguments(
// CHECK: scf.for
// CHECK-NEXT: kernel.load %c
kernel.func @overlapping_arguments(%c: !floats, %a: !kernel.array<f32, global>, %n: i64) over ["size(0)"]
    lacks ["apart(a, c)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %t = kernel.load %c[%i] safe [0] : f32
    %x = kernel.load %a[] : f32
    %more = arith.addf %t, %x : f32
    kernel.store %c[%i] safe [0], %more
  }
}

// CHECK-LABEL: @loop_with_no_trips(
// CHECK: scf.for
// CHECK-NEXT: kernel.load %c
kernel.func @loop_with_no_trips(%c: !floats, %a: !floats, %n: i64) over ["size(0)"]
    lacks ["1 <= n"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %t = kernel.load %c[%i] safe [0] : f32
    %x = kernel.load %a[%k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    kernel.store %c[%i] safe [0], %more
  }
}

// CHECK-LABEL: @small_launch(
// CHECK: scf.for
// CHECK-NEXT: kernel.load %c
kernel.func @small_launch(%c: !floats, %a: !floats, %n: i64) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %t = kernel.load %c[%i] safe [0] : f32
    %x = kernel.load %a[%k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    kernel.store %c[%i] safe [0], %more
  }
}
