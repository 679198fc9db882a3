// RUN: pumice-opt %s -p assume-bounds,form-blocks,jam,fold,share-expressions,remove-dead-code | filecheck %s

!floats = !kernel.array<?xf32, global>
!matrix = !kernel.array<?x?xf32, global>

// CHECK-LABEL: @product_shares_its_loads(
// CHECK-NOT: schedule.item
// CHECK: scf.for {{.*}} -> (f32, f32, f32, f32)
// CHECK-NEXT: %[[P0:\w+]] = kernel.load %a[
// CHECK-NEXT: %[[P1:\w+]] = kernel.load %a[
// CHECK-NEXT: %[[Q0:\w+]] = kernel.load %b[
// CHECK-NEXT: %[[Q1:\w+]] = kernel.load %b[
// CHECK-NEXT: math.fma %[[P0]], %[[Q0]],
// CHECK-NEXT: math.fma %[[P0]], %[[Q1]],
// CHECK-NEXT: math.fma %[[P1]], %[[Q0]],
// CHECK-NEXT: math.fma %[[P1]], %[[Q1]],
// CHECK-NEXT: scf.yield
// CHECK-COUNT-4: kernel.store %c[
kernel.func @product_shares_its_loads(%c: !matrix, %a: !matrix, %b: !matrix, %n: i64) over ["size(0)", "size(1)"]
    attributes {schedule.axes = [#schedule.split<items 2>, #schedule.split<items 2>], schedule.lanes = 1} {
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

// CHECK-LABEL: @neighbours_share_an_element(
// CHECK: %[[X:\w+]] = kernel.load %a[
// CHECK-NEXT: %[[Y:\w+]] = kernel.load %a[
// CHECK-NEXT: %[[Z:\w+]] = kernel.load %a[
// CHECK-NEXT: arith.addf %[[X]], %[[Y]]
// CHECK-NEXT: arith.addf %[[Y]], %[[Z]]
kernel.func @neighbours_share_an_element(%c: !floats, %a: !floats) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2, run 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %right = arith.addi %i, %one : i64
  %x = kernel.load %a[%i] safe [0] : f32
  %y = kernel.load %a[%right] safe [0] : f32
  %sum = arith.addf %x, %y : f32
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @items_lie_a_row_of_threads_apart(
// CHECK: %[[FOUR:\w+]] = arith.constant 4 : i64
// CHECK-NEXT: %[[SECOND:\w+]] = arith.addi %[[FIRST:\w+]], %[[FOUR]]
// CHECK-NEXT: kernel.store %c[%[[FIRST]]]
// CHECK-NEXT: kernel.store %c[%[[SECOND]]]
kernel.func @items_lie_a_row_of_threads_apart(%c: !floats, %x: f32) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4, items 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  kernel.store %c[%i] safe [0], %x
}

// CHECK-LABEL: @ragged_loop_is_repeated(
// CHECK: scf.for {{.*}} -> (f32)
// CHECK: scf.for {{.*}} -> (f32)
// CHECK-COUNT-2: kernel.store %c[
kernel.func @ragged_loop_is_repeated(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<items 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %i step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @atomic_is_made_for_each_item(
// CHECK-COUNT-2: kernel.atomic add %c[%n]
kernel.func @atomic_is_made_for_each_item(%c: !floats, %x: f32, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<items 2>], schedule.lanes = 0} {
  %old = kernel.atomic add %c[%n] safe [0], %x : f32
}

// CHECK-LABEL: @local_array_for_each_item(
// CHECK-COUNT-2: kernel.local
kernel.func @local_array_for_each_item(%c: !floats, %x: f32, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<items 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %own = kernel.local : !kernel.array<4xf32, local>
  kernel.store %own[%n] safe [0], %x
  %y = kernel.load %own[%i] safe [0] : f32
  kernel.store %c[%i] safe [0], %y
}

// CHECK-LABEL: @edge_takes_items_in_turn(
// CHECK: scf.if
// CHECK: scf.for
// CHECK: kernel.store %c[
// CHECK-NEXT: } {low.rolled}
// CHECK-NEXT: {schedule.edge}
kernel.func @edge_takes_items_in_turn(%c: !floats, %x: f32, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %lowest, %highest = schedule.span #builtin.int<0>
  %near = arith.cmpi sge, %highest, %n : i64
  scf.if %near {
    kernel.store %c[%i] safe [0], %x
  } {schedule.edge}
}

// CHECK-LABEL: @one_item_is_not_copied(
// CHECK-NOT: schedule.item
// CHECK: kernel.store
// CHECK-NOT: kernel.store
kernel.func @one_item_is_not_copied(%c: !floats, %x: f32) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  kernel.store %c[%i] safe [0], %x
}
