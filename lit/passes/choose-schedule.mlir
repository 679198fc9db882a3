// RUN: pumice-opt %s -p assume-bounds,choose-schedule | filecheck %s --check-prefixes=ALL,GPU,PLAIN
// RUN: pumice-opt %s -p 'assume-bounds,choose-schedule{has_tensor_cores=true}' | filecheck %s --check-prefixes=ALL,GPU,CORES
// RUN: pumice-opt %s -p 'assume-bounds,choose-schedule{vector_bytes=64}' | filecheck %s --check-prefixes=ALL,CPU

// These checks name the kind of each schedule, and leave its numbers to the cost model.

!floats = !kernel.array<?xf32, global>
!matrix = !kernel.array<?x?xf32, global>
!halves = !kernel.array<?x?xf16, global>

// ALL-LABEL: @product(
// ALL: schedule.axes = [#schedule.split<{{[^>]*}}items {{[^>]*}}>, #schedule.split<threads {{[^>]*}}items {{[^>]*}}>], schedule.lanes = 1
// GPU: kernel.load %a[{{.*}} {schedule.staged = "chunk"}
// ALL: kernel.load %b[{{.*}} {schedule.staged = "1"}
// GPU: } {schedule.chunk = {{[0-9]+}} : i64, schedule.ahead}
// CPU: } {schedule.chunk =
kernel.func @product(%c: !matrix, %a: !matrix, %b: !matrix, %n: i64) over ["size(0)", "size(1)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %p = kernel.load %a[%i, %k] safe [0, 1] : f32
    %q = kernel.load %b[%k, %j] safe [0, 1] : f32
    %more = math.fma %p, %q, %t : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// ALL-LABEL: @narrow_product(
// ALL: schedule.axes
// CORES: schedule.cores
// PLAIN-NOT: schedule.cores
// CPU-NOT: schedule.cores
kernel.func @narrow_product(%c: !matrix, %a: !halves, %b: !halves, %n: i64) fastmath over ["size(0)", "size(1)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %p = kernel.load %a[%i, %k] safe [0, 1] : f16
    %q = kernel.load %b[%k, %j] safe [0, 1] : f16
    %x = arith.extf %p : f16 to f32
    %y = arith.extf %q : f16 to f32
    %more = math.fma %x, %y, %t : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// ALL-LABEL: @narrow_product_in_order(
// ALL: schedule.axes
// ALL-NOT: schedule.cores
kernel.func @narrow_product_in_order(%c: !matrix, %a: !halves, %b: !halves, %n: i64) over ["size(0)", "size(1)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %p = kernel.load %a[%i, %k] safe [0, 1] : f16
    %q = kernel.load %b[%k, %j] safe [0, 1] : f16
    %x = arith.extf %p : f16 to f32
    %y = arith.extf %q : f16 to f32
    %more = math.fma %x, %y, %t : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// ALL-LABEL: @sum_of_a_row(
// GPU: } {schedule.trips = #schedule.split<threads
// CPU: kernel.load %a[{{.*}} {schedule.staged = "chunk"}
kernel.func @sum_of_a_row(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i] safe [0], %sum
}

// ALL-LABEL: @fastmath_sum_of_a_row(
// ALL: schedule.trips = #schedule.split<threads
kernel.func @fastmath_sum_of_a_row(%c: !floats, %a: !matrix, %n: i64) fastmath over ["size(0)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i] safe [0], %sum
}

// ALL-LABEL: @checked_row(
// ALL-NOT: schedule.{{trips|staged}}
kernel.func @checked_row(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i] safe [0], %sum
}

// ALL-LABEL: @transpose(
// ALL: schedule.lanes = 1
// ALL: kernel.load %a[{{.*}} {schedule.staged = "0"}
kernel.func @transpose(%c: !matrix, %a: !matrix) over ["size(0)", "size(1)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %x = kernel.load %a[%j, %i] safe [0, 1] : f32
  kernel.store %c[%i, %j] safe [0, 1], %x
}

// ALL-LABEL: @lanes_follow_the_stores(
// ALL: schedule.lanes = 0
kernel.func @lanes_follow_the_stores(%c: !matrix, %x: f32) over ["size(0)", "size(1)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  kernel.store %c[%j, %i] safe [0, 1], %x
}

// ALL-LABEL: @stream_needs_no_schedule(
// ALL-NOT: schedule.axes
kernel.func @stream_needs_no_schedule(%c: !matrix, %x: f32) over ["size(0)", "size(1)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  kernel.store %c[%i, %j] safe [0, 1], %x
}

// ALL-LABEL: @own_schedule_is_kept(
// ALL: schedule.axes = [#schedule.split<>, #schedule.split<threads 2>], schedule.lanes = 1
kernel.func @own_schedule_is_kept(%c: !matrix, %x: f32) over ["size(0)", "size(1)"]
    attributes {schedule.wanted, schedule.axes = [#schedule.split<>, #schedule.split<threads 2>], schedule.lanes = 1} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  kernel.store %c[%j, %i] safe [0, 1], %x
}

// ALL-LABEL: @overlapping_arguments(
// ALL-NOT: schedule.axes
kernel.func @overlapping_arguments(%c: !matrix, %a: !kernel.array<f32, global>) over ["size(0)", "size(1)"]
    lacks ["apart(a, c)"]
    attributes {schedule.wanted} {
  %x = kernel.load %a[] : f32
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  kernel.store %c[%j, %i] safe [0, 1], %x
}

// ALL-LABEL: @used_atomic(
// ALL-NOT: schedule.axes
kernel.func @used_atomic(%c: !matrix, %y: f32) over ["size(0)", "size(1)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %x = kernel.atomic add %c[%j, %i] safe [0, 1], %y : f32
  kernel.store %c[%j, %i] safe [0, 1], %x
}

// ALL-LABEL: @own_lanes(
// ALL-NOT: schedule.axes
kernel.func @own_lanes(%c: !matrix, %x: f32) lanes 4 over ["size(0)", "size(1)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  kernel.store %c[%j, %i] safe [0, 1], %x
}

// ALL-LABEL: @small_launch(
// ALL-NOT: schedule.axes
kernel.func @small_launch(%c: !matrix, %x: f32) over ["size(0)", "size(1)"] {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  kernel.store %c[%j, %i] safe [0, 1], %x
}
