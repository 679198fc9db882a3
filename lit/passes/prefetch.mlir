// RUN: pumice-opt %s -p prefetch | filecheck %s

!floats = !kernel.array<?xf32, global>
!matrix = !kernel.array<?x?xf32, global>
!ints = !kernel.array<?xi64, global>

// CHECK-LABEL: @load_is_one_trip_ahead(
// CHECK-NOT: schedule.
// CHECK: %[[ANY:\w+]] = arith.cmpi slt, %zero, %n
// CHECK-NEXT: %[[FIRST:\w+]] = scf.if %[[ANY]]
// CHECK-NEXT: kernel.load %a[%i, %zero]
// CHECK: scf.for %k = {{.*}} iter_args(%t = %nothing, %[[X:\w+]] = %[[FIRST]])
// CHECK: %[[NEXT:\w+]] = arith.minsi
// CHECK-NEXT: %[[FOLLOWING:\w+]] = kernel.load %a[%i, %[[NEXT]]]
// CHECK-NEXT: %more = arith.addf %t, %[[X]]
// CHECK-NEXT: scf.yield %more, %[[FOLLOWING]]
// CHECK-NOT: schedule.
kernel.func @load_is_one_trip_ahead(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.ahead}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @next_chunk_is_loaded_after_the_last_barrier(
// CHECK: scf.for {{.*}} iter_args(%[[X:\w+]] = %{{\w+}})
// CHECK-NEXT: kernel.barrier
// CHECK-NEXT: kernel.store %buffer[%t] safe [0], %[[X]]
// CHECK-NEXT: kernel.barrier
// CHECK: kernel.load %a[
// CHECK-NEXT: kernel.load %buffer[
kernel.func @next_chunk_is_loaded_after_the_last_barrier(%a: !matrix, %n: i64) block [4, 1, 1]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %buffer = kernel.shared : !kernel.array<4xf32, shared>
  %t = kernel.thread_idx x : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    kernel.barrier
    %x = kernel.load %a[%k, %t] safe [0, 1] : f32
    kernel.store %buffer[%t] safe [0], %x
    kernel.barrier
    %y = kernel.load %buffer[%zero] safe [0] : f32
  } {schedule.ahead}
}

// CHECK-LABEL: @gather_fetches_only_its_index(
// CHECK: scf.for {{.*}} iter_args(%[[AT:\w+]] = %{{\w+}})
// CHECK: kernel.load %a[%[[AT]]]
kernel.func @gather_fetches_only_its_index(%a: !floats, %at: !ints, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %j = kernel.load %at[%k] safe [0] : i64
    %x = kernel.load %a[%j] safe [0] : f32
  } {schedule.ahead}
}

// CHECK-LABEL: @checked_load(
// CHECK-NOT: {{arith.minsi|schedule\.}}
kernel.func @checked_load(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.ahead}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @written_array(
// CHECK-NOT: {{arith.minsi|schedule\.}}
kernel.func @written_array(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %c[%k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.ahead}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @loop_with_a_step(
// CHECK-NOT: {{arith.minsi|schedule\.}}
kernel.func @loop_with_a_step(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %n iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.ahead}
  kernel.store %c[%i] safe [0], %sum
}

// CHECK-LABEL: @index_is_carried(
// CHECK-NOT: {{arith.minsi|schedule\.}}
kernel.func @index_is_carried(%a: !ints, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %end = scf.for %k = %zero to %n step %one iter_args(%at = %i) -> (i64) : i64 {
    %next = kernel.load %a[%at] safe [0] : i64
    scf.yield %next : i64
  } {schedule.ahead}
}

// CHECK-LABEL: @unmarked_loop(
// CHECK-NOT: {{arith.minsi|schedule\.}}
kernel.func @unmarked_loop(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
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
