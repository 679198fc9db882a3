// RUN: pumice-opt %s -p assume-bounds,form-blocks,share-out,fold,share-expressions,remove-dead-code | filecheck %s

!floats = !kernel.array<?xf32, global>
!matrix = !kernel.array<?x?xf32, global>
!ints = !kernel.array<?xi64, global>

// The lanes load at once, and add in turn. A second loop makes the trips that are left over.
// CHECK-LABEL: @float_sum_is_relayed(
// CHECK: %[[LANE:\w+]] = kernel.thread_idx x : i32
// CHECK: scf.for
// CHECK: %[[X:\w+]] = kernel.load %a[
// CHECK: scf.for %[[TURN:\w+]] = {{.*}} : i32 {
// CHECK: arith.addf %{{\w+}}, %[[X]]
// CHECK: low.shuffle
// CHECK: } {low.unrolled}
// CHECK: } {low.rolled}
// CHECK: scf.for
// CHECK: kernel.load %a[
// CHECK: low.shuffle
// CHECK: } {low.rolled}
// CHECK: %[[FIRST:\w+]] = arith.cmpi eq, %[[LANE]]
// CHECK-NEXT: scf.if %[[FIRST]] {
// CHECK-NEXT: kernel.store %c[
kernel.func @float_sum_is_relayed(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.trips = #schedule.split<threads 2>}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @fastmath_sum_is_kept_in_parts(
// CHECK: %[[ZERO:\w+]] = arith.constant -0.0
// CHECK: arith.select %{{\w+}}, %nothing, %[[ZERO]]
// CHECK-NOT: low.shuffle
// CHECK: } {low.rolled}
// CHECK-NOT: low.shuffle
// CHECK: } {low.rolled}
// CHECK: low.shuffle
// CHECK: arith.addf
// CHECK: low.shuffle
// CHECK: kernel.store %c[
kernel.func @fastmath_sum_is_kept_in_parts(%c: !floats, %a: !matrix, %n: i64) fastmath over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.trips = #schedule.split<threads 2>}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @integer_total_is_kept_in_parts(
// CHECK-NOT: low.shuffle
// CHECK: } {low.rolled}
// CHECK-NOT: low.shuffle
// CHECK: } {low.rolled}
// CHECK: %[[OTHER:\w+]] = low.shuffle %[[PART:\w+]],
// CHECK-NEXT: arith.maxsi %[[PART]], %[[OTHER]]
kernel.func @integer_total_is_kept_in_parts(%c: !ints, %a: !ints, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %total = scf.for %k = %zero to %n step %one iter_args(%t = %i) -> (i64) : i64 {
    %x = kernel.load %a[%k] safe [0] : i64
    %next = arith.maxsi %t, %x : i64
    scf.yield %next : i64
  } {schedule.trips = #schedule.split<threads 2>}
  kernel.store %c[%i] safe [0], %total
}

// CHECK-LABEL: @selection_settles(
// CHECK: kernel.load %a[
// CHECK: scf.while
// CHECK: arith.cmpi sgt
// CHECK: low.ballot
// CHECK: scf.condition
// CHECK: math.ctpop
// CHECK: low.shuffle
kernel.func @selection_settles(%c: !ints, %a: !ints, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %total = scf.for %k = %zero to %n step %one iter_args(%t = %i) -> (i64) : i64 {
    %x = kernel.load %a[%k] safe [0] : i64
    %better = arith.cmpi sgt, %x, %t : i64
    %next = arith.select %better, %x, %t : i64
    scf.yield %next : i64
  } {schedule.trips = #schedule.split<threads 2>}
  kernel.store %c[%i] safe [0], %total
}

// CHECK-LABEL: @ragged_rounds_end_for_the_whole_warp(
// CHECK: scf.while
// CHECK: low.ballot
// CHECK: scf.condition
// CHECK: scf.if
// CHECK: kernel.load %a[
// CHECK: } attributes {low.rolled}
kernel.func @ragged_rounds_end_for_the_whole_warp(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %i step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.trips = #schedule.split<threads 2>}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @one_thread_unrolls_and_jams(
// CHECK-NOT: low.shuffle
// CHECK: scf.for {{.*}} iter_args(%[[T:\w+]] = %nothing)
// CHECK: %[[X:\w+]] = kernel.load %a[
// CHECK-NEXT: %[[Y:\w+]] = kernel.load %a[
// CHECK-NEXT: %[[U:\w+]] = arith.addf %[[T]], %[[X]]
// CHECK-NEXT: arith.addf %[[U]], %[[Y]]
// CHECK: } {low.rolled}
// CHECK: scf.for
// CHECK-NEXT: %{{\w+}} = kernel.load %a[
// CHECK-NOT: {{low.shuffle|scf.if}}
kernel.func @one_thread_unrolls_and_jams(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.trips = #schedule.split<items 2>}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @stores_are_read_back_after_a_barrier(
// CHECK: kernel.barrier
// CHECK: scf.for
// CHECK: kernel.store %c[
// CHECK: scf.for
// CHECK: scf.if
// CHECK: kernel.store %c[
// CHECK: kernel.barrier
// CHECK-NEXT: %[[Y:\w+]] = kernel.load %c[
// CHECK-NEXT: arith.bitcast %[[Y]]
// CHECK: low.shuffle
// CHECK: scf.if
// CHECK-NEXT: kernel.store %c[
kernel.func @stores_are_read_back_after_a_barrier(%c: !matrix, %x: f32, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    kernel.store %c[%i, %k] safe [0, 1], %x
  } {schedule.trips = #schedule.split<threads 2>}
  %y = kernel.load %c[%i, %one] safe [0, 1] : f32
  kernel.store %c[%i, %zero] safe [0, 1], %y
}

// Its last round is moved back, and leaves out the stores that it repeats.
// CHECK-LABEL: @outer_loop_is_written_once(
// CHECK: scf.for
// CHECK: arith.minsi
// CHECK: scf.for
// CHECK: scf.if
// CHECK-NEXT: kernel.store %c[
// CHECK-NOT: kernel.store
kernel.func @outer_loop_is_written_once(%c: !matrix, %x: f32, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    scf.for %j = %zero to %n step %one : i64 {
      kernel.store %c[%j, %k] safe [0, 1], %x
    }
  } {schedule.trips = #schedule.split<threads 2>}
}

// CHECK-LABEL: @no_loop_is_split(
// CHECK: scf.for %k = %{{\w+}} to %n step
// CHECK-NOT: {{scf.for|low.shuffle}}
kernel.func @no_loop_is_split(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2>], schedule.lanes = 0} {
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

// CHECK-LABEL: @dropped_schedule(
// CHECK: scf.for %k = %{{\w+}} to %n step
// CHECK-NOT: {{scf.for|low.shuffle}}
kernel.func @dropped_schedule(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.trips = #schedule.split<threads 2>}
  kernel.store %c[%i] safe [0], %sum
}
