// RUN: pumice-opt %s -p assume-bounds,form-blocks,stage,fold,share-expressions,remove-dead-code | filecheck %s
// RUN: pumice-opt %s -p 'assume-bounds,form-blocks,stage{has_lanes=true}' | filecheck %s --check-prefix=CPU

!floats = !kernel.array<?xf32, global>
!matrix = !kernel.array<?x?xf32, global>

// A GPU pads the buffer's rows against bank conflicts. A CPU copies in a loop.
// CHECK-LABEL: @rows_are_turned(
// CHECK: %[[S:\w+]] = kernel.shared : !kernel.array<2x8xf32, shared>
// CHECK: %{{\w+}}, %[[PLACE:\w+]] = schedule.item
// CHECK: %[[SUM:\w+]] = scf.for {{.*}} iter_args(%[[T:\w+]] = %nothing)
// CHECK: kernel.barrier
// CHECK-COUNT-2: kernel.load %a[
// CHECK-COUNT-2: kernel.store %[[S]][
// CHECK-NEXT: kernel.barrier
// CHECK-NEXT: scf.for %[[K:\w+]] = {{.*}} iter_args(%{{\w+}} = %[[T]])
// CHECK-NEXT: kernel.load %[[S]][%[[K]], %[[PLACE]]] safe [0, 1]
// CHECK: } {low.unrolled}
// CHECK: } {low.rolled}
// CHECK-NEXT: kernel.store %c[%{{\w+}}] safe [0], %[[SUM]]
// CPU-LABEL: @rows_are_turned(
// CPU: %[[S:\w+]] = kernel.shared : !kernel.array<2x4xf32, shared>
// CPU: kernel.barrier
// CPU: scf.for
// CPU-COUNT-2: kernel.load %a[
// CPU-COUNT-2: kernel.store %[[S]][
// CPU-NEXT: } {low.rolled}
// CPU-NEXT: kernel.barrier
// CPU-NOT: low.unrolled
// CPU-LABEL: @columns_need_no_padding(
kernel.func @rows_are_turned(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @columns_need_no_padding(
// CHECK: kernel.shared : !kernel.array<2x4xf32, shared>
// CHECK: } {low.rolled, schedule.ahead}
kernel.func @columns_need_no_padding(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%k, %i] safe [0, 1] {schedule.staged = "0"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2, schedule.ahead}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @first_chunk_is_short(
// CHECK: scf.for %[[CHUNK:\w+]] =
// CHECK: arith.maxsi
// CHECK: %[[FIRST:\w+]] = arith.cmpi eq, %[[CHUNK]], %{{\w+}}
// CHECK: %[[STOP:\w+]] = arith.select %[[FIRST]]
// CHECK: scf.for %{{\w+}} = %{{\w+}} to %[[STOP]] step
// CHECK-NOT: low.unrolled
kernel.func @first_chunk_is_short(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    lacks ["n % 2 == 0"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%k, %i] safe [0, 1] {schedule.staged = "0"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @small_buffer_is_filled_by_some_threads(
// CHECK: %[[S:\w+]] = kernel.shared : !kernel.array<2xf32, shared>
// CHECK: kernel.load %a[
// CHECK: %[[NEEDED:\w+]] = arith.cmpi slt
// CHECK-NEXT: scf.if %[[NEEDED]] {
// CHECK-NEXT: kernel.store %[[S]][
kernel.func @small_buffer_is_filled_by_some_threads(%c: !floats, %a: !floats, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%k] safe [0] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2}
  kernel.store %c[%i] safe [0], %sum
}

// The last block leaves out the rows that it repeats.
// CHECK-LABEL: @update_goes_through_one_buffer(
// CHECK: %[[S:\w+]] = kernel.shared
// CHECK-NOT: kernel.shared
// CHECK: schedule.item {{.*}} repeating %[[REPEATED:\w+]]
// CHECK: kernel.load %c[
// CHECK: kernel.barrier
// CHECK-NEXT: scf.for
// CHECK-NEXT: kernel.load %[[S]][
// CHECK-NEXT: arith.addf
// CHECK-NEXT: kernel.store %[[S]][
// CHECK-NEXT: }
// CHECK-NEXT: kernel.barrier
// CHECK: %[[OWN:\w+]] = arith.cmpi sge, %{{\w+}}, %[[REPEATED]]
// CHECK: scf.if %[[OWN]] {
// CHECK-NEXT: kernel.store %c[{{.*}} {schedule.for_block}
// CHECK: } {low.rolled}
// CHECK-NEXT: kernel.barrier
kernel.func @update_goes_through_one_buffer(%c: !matrix, %x: f32, %n: i64) over ["size(0)"]
    lacks ["size(0) % 4 == 0"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %old = kernel.load %c[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f32
    %new = arith.addf %old, %x : f32
    kernel.store %c[%i, %k] safe [0, 1], %new {schedule.staged = "chunk"}
  } {schedule.chunk = 2}
}

// CHECK-LABEL: @transpose_is_fetched_once(
// CHECK: %[[S:\w+]] = kernel.shared : !kernel.array<2x6xf32, shared>
// CHECK: %[[J:\w+]], %[[COLUMN:\w+]] = schedule.item
// CHECK: %[[I:\w+]], %[[ROW:\w+]] = schedule.item
// CHECK-NOT: kernel.barrier
// CHECK: kernel.load %a[
// CHECK-NEXT: kernel.store %[[S]][
// CHECK-NEXT: kernel.barrier
// CHECK-NEXT: %[[X:\w+]] = kernel.load %[[S]][%[[ROW]], %[[COLUMN]]]
// CHECK-NEXT: kernel.store %c[%[[I]], %[[J]]] safe [0, 1], %[[X]]
kernel.func @transpose_is_fetched_once(%c: !matrix, %a: !matrix) over ["size(0)", "size(1)"]
    attributes {schedule.axes = [#schedule.split<threads 2>, #schedule.split<threads 2>], schedule.lanes = 1} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %x = kernel.load %a[%j, %i] safe [0, 1] {schedule.staged = "0"} : f32
  kernel.store %c[%i, %j] safe [0, 1], %x
}

// CHECK-LABEL: @chunk_inside_a_split_loop(
// CHECK: %[[S:\w+]] = kernel.shared : !kernel.array<2x2xf32, shared>
// CHECK: scf.for %j =
// CHECK-NEXT: %{{\w+}}, %[[PLACE:\w+]] = schedule.round %j
// CHECK: kernel.load %[[S]][%{{\w+}}, %[[PLACE]]]
kernel.func @chunk_inside_a_split_loop(%c: !matrix, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  scf.for %j = %zero to %n step %one : i64 {
    %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
      %x = kernel.load %a[%k, %j] safe [0, 1] {schedule.staged = "trips"} : f32
      %more = arith.addf %t, %x : f32
      scf.yield %more : f32
    } {schedule.chunk = 2}
    kernel.store %c[%i, %j] safe [0, 1], %sum
  } {schedule.trips = #schedule.split<threads 2>}
}

// CHECK-LABEL: @nothing_is_staged(
// CHECK-NOT: kernel.{{shared|barrier}}
kernel.func @nothing_is_staged(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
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
// CHECK-NOT: kernel.{{shared|barrier}}
kernel.func @dropped_schedule(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %i step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2}
  kernel.store %c[%i] safe [0], %sum
}
