// RUN: pumice-opt %s -p assume-bounds,align-trips | filecheck %s

!matrix = !kernel.array<?x?xf32, global>

// CHECK-LABEL: @lower_triangle(
// CHECK: %[[LOWEST:\w+]], %[[HIGHEST:\w+]] = schedule.span #builtin.int<0>
// CHECK-NEXT: arith.minsi %[[LOWEST]], %[[HIGHEST]]
// CHECK: arith.constant 16
// CHECK: %[[PART:\w+]] = scf.for %{{\w+}} = %zero to %[[COMMON:\w+]] step %one iter_args(%{{\w+}} = %nothing)
// CHECK: }{{$}}
// CHECK-NEXT: %[[SUM:\w+]] = scf.for %{{\w+}} = %[[COMMON]] to %i step %one iter_args(%{{\w+}} = %[[PART]])
// CHECK: } {schedule.few}
// CHECK-NEXT: kernel.store %c[%i, %j] safe [0, 1], %[[SUM]]
kernel.func @lower_triangle(%c: !matrix, %a: !matrix, %n: i64) over ["size(0)", "size(1)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %i step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%k, %j] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @upper_triangle(
// CHECK: %[[LOWEST:\w+]], %[[HIGHEST:\w+]] = schedule.span #builtin.int<0>
// CHECK-NEXT: %[[START:\w+]] = arith.maxsi %[[LOWEST]], %[[HIGHEST]]
// CHECK: %[[OWN:\w+]] = arith.minsi %[[START]], %n
// CHECK-NEXT: scf.for %{{\w+}} = %i to %[[OWN]] step
// CHECK: } {schedule.few}
// CHECK-NEXT: scf.for %{{\w+}} = %[[START]] to %[[STOP:\w+]] step
// CHECK: }{{$}}
// CHECK-NEXT: scf.for %{{\w+}} = %[[STOP]] to %n step
// CHECK: } {schedule.few}
kernel.func @upper_triangle(%c: !matrix, %a: !matrix, %n: i64) over ["size(0)", "size(1)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %i to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%k, %j] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @no_load_is_shared(
// CHECK-NOT: schedule.{{span|few}}
kernel.func @no_load_is_shared(%c: !matrix, %a: !matrix, %n: i64) over ["size(0)", "size(1)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %i step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @bounds_along_two_axes(
// CHECK-NOT: schedule.{{span|few}}
kernel.func @bounds_along_two_axes(%c: !matrix, %a: !matrix, %n: i64) over ["size(0)", "size(1)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %j to %i step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%k, %j] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @bound_that_is_not_linear(
// CHECK-NOT: schedule.{{span|few}}
kernel.func @bound_that_is_not_linear(%c: !matrix, %a: !matrix, %n: i64) over ["size(0)", "size(1)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %square = arith.muli %i, %i : i64
  %sum = scf.for %k = %zero to %square step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%k, %j] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @few_trips(
// CHECK-NOT: schedule.{{span|few}}
kernel.func @few_trips(%c: !matrix, %a: !matrix, %n: i64) over ["size(0)", "size(1)"]
    lacks ["48 <= size(0) // 2"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %i step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%k, %j] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @small_launch(
// CHECK-NOT: schedule.{{span|few}}
kernel.func @small_launch(%c: !matrix, %a: !matrix, %n: i64) over ["size(0)", "size(1)"] {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %i step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%k, %j] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i, %j] safe [0, 1], %sum
}
