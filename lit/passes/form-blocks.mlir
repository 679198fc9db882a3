// RUN: pumice-opt %s -p 'assume-bounds,form-blocks{threads=64 shared_bytes=256}' --split-input-file | filecheck %s

!floats = !kernel.array<?xf32, global>
!matrix = !kernel.array<?x?xf32, global>
!ints = !kernel.array<?xi64, global>

// CHECK-LABEL: @threads_past_the_edge_idle(
// CHECK-SAME: block [4, 1, 1]
// CHECK-NEXT: grid ["(size(0) + 3) // 4", "1", "1"]
// CHECK: %[[ID:\w+]], %{{\w+}} = schedule.item {{.*}}<threads 4> at
// CHECK: %[[EXISTS:\w+]] = arith.cmpi slt
// CHECK-NEXT: scf.if %[[EXISTS]] {
// CHECK-NEXT: kernel.store %c[%[[ID]]]
kernel.func @threads_past_the_edge_idle(%c: !floats, %x: f32) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  kernel.store %c[%i] safe [0], %x
}

// CHECK-LABEL: @last_block_stores_some_values_again(
// CHECK-SAME: block [2, 1, 1]
// CHECK-NEXT: grid ["(size(0) + 3) // 4", "1", "1"]
// CHECK-NEXT: requires {{.*}}"4 <= size(0)"
// CHECK: %[[LAST:\w+]] = low.launch_value "size(0) - 4"
// CHECK: arith.minsi %{{\w+}}, %[[LAST]]
// CHECK: %[[ID:\w+]], %{{\w+}} = schedule.item
// CHECK-NEXT: kernel.store %c[%[[ID]]]
kernel.func @last_block_stores_some_values_again(%c: !floats, %x: f32) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  kernel.store %c[%i] safe [0], %x
}

// CHECK-LABEL: @last_block_skips_the_updates_it_repeats(
// CHECK: arith.minsi
// CHECK: %[[ID:\w+]], %[[PLACE:\w+]] = schedule.item {{.*}} repeating %[[REPEATED:\w+]]
// CHECK-NEXT: %[[OWN:\w+]] = arith.cmpi sge, %[[PLACE]], %[[REPEATED]]
// CHECK-NEXT: kernel.load %c[%[[ID]]]
// CHECK: scf.if %[[OWN]] {
// CHECK-NEXT: kernel.store %c[%[[ID]]]
kernel.func @last_block_skips_the_updates_it_repeats(%c: !floats, %x: f32) over ["size(0)"]
    lacks ["size(0) % 4 == 0"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %old = kernel.load %c[%i] safe [0] : f32
  %new = arith.addf %old, %x : f32
  kernel.store %c[%i] safe [0], %new
}

// CHECK-LABEL: @whole_blocks_need_neither(
// CHECK: requires {{.*}}"size(0) % 4 == 0"
// CHECK-NOT: {{arith.minsi|scf.if}}
kernel.func @whole_blocks_need_neither(%c: !floats, %x: f32) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %old = kernel.load %c[%i] safe [0] : f32
  %new = arith.addf %old, %x : f32
  kernel.store %c[%i] safe [0], %new
}

// CHECK-LABEL: @lanes_lie_along_x(
// CHECK-SAME: block [4, 2, 1]
// CHECK-NEXT: grid ["(size(0) + 3) // 4", "(size(1) + 1) // 2", "1"]
kernel.func @lanes_lie_along_x(%c: !matrix, %x: f32) over ["size(0)", "size(1)"]
    attributes {schedule.axes = [#schedule.split<threads 4>, #schedule.split<threads 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  kernel.store %c[%j, %i] safe [0, 1], %x
}

// CHECK-LABEL: @team_lies_along_x(
// CHECK-SAME: block [2, 4, 1]
// CHECK: kernel.thread_idx y
kernel.func @team_lies_along_x(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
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

// CHECK-LABEL: @span_of_a_block(
// CHECK: schedule.item {{.*}} at %[[ORIGIN:\w+]] +
// CHECK-NEXT: %[[THREE:\w+]] = arith.constant 3
// CHECK-NEXT: %[[HIGHEST:\w+]] = arith.addi %[[ORIGIN]], %[[THREE]]
// CHECK-NEXT: kernel.store %c[%[[ORIGIN]]] safe [0], %[[HIGHEST]]
kernel.func @span_of_a_block(%c: !ints) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2>], schedule.lanes = 0} {
  %lowest, %highest = schedule.span #builtin.int<0>
  kernel.store %c[%lowest] safe [0], %highest
}

// CHECK-LABEL: @span_with_no_schedule(
// CHECK-NOT: schedule.wanted
// CHECK: %[[ID:\w+]] = kernel.global_id 0
// CHECK-NEXT: kernel.store %c[%[[ID]]] safe [0], %[[ID]]
// CHECK-NOT: {{block \[|schedule\.}}
kernel.func @span_with_no_schedule(%c: !ints) over ["size(0)"] attributes {schedule.wanted} {
  %lowest, %highest = schedule.span #builtin.int<0>
  kernel.store %c[%lowest] safe [0], %highest
}

// Each schedule from here on is dropped, with a remark. The last check above covers them all.

kernel.func @overlapping_arguments(%c: !floats, %a: !kernel.array<f32, global>) over ["size(0)"]
    lacks ["apart(a, c)"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %x = kernel.load %a[] : f32
  // expected-remark @below {{not scheduled, since `c` overlaps `a` in this launch}}
  kernel.store %c[%i] safe [0], %x
}

kernel.func @used_atomic(%c: !ints) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  // expected-remark @below {{this atomic may order work items, or its result is used}}
  %old = kernel.atomic add %c[%i] safe [0], %i : i64
  kernel.store %c[%old], %i
}

kernel.func @print() over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2>], schedule.lanes = 0} {
  // expected-remark @below {{this has an effect that the scheduler does not know}}
  kernel.print "here"
}

// expected-remark @below {{the schedule's axes are not those of the launch}}
kernel.func @lanes_along_no_axis(%c: !floats, %x: f32) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2>], schedule.lanes = 1} {
  %i = kernel.global_id 0 : i64
  kernel.store %c[%i] safe [0], %x
}

// expected-remark @below {{the schedule's block is too large for the device}}
kernel.func @too_many_threads(%c: !floats, %x: f32) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 128>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  kernel.store %c[%i] safe [0], %x
}

// expected-remark @below {{this launch does not meet the schedule's conditions}}
kernel.func @launch_shorter_than_a_block(%c: !floats, %x: f32) over ["size(0)"]
    lacks ["4 <= size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 2, items 2>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  kernel.store %c[%i] safe [0], %x
}

// expected-remark @below {{more shared memory than the device has}}
kernel.func @too_much_shared_memory(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 16}
  kernel.store %c[%i] safe [0], %sum
}

// expected-remark @below {{staging and sharing out work on powers of two}}
kernel.func @chunk_of_three(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 3}
  kernel.store %c[%i] safe [0], %sum
}

// expected-remark @below {{this launch does not meet the schedule's conditions}}
kernel.func @loop_shorter_than_a_chunk(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    lacks ["2 <= n"]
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

kernel.func @chunk_of_a_ragged_loop(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  // expected-remark @below {{work items do not make the same trips of this loop}}
  %sum = scf.for %k = %zero to %i step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2}
  kernel.store %c[%i] safe [0], %sum
}

kernel.func @chunk_of_a_loop_with_a_step(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  // expected-remark @below {{the loop has a step, or may end early}}
  %sum = scf.for %k = %zero to %n step %n iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2}
  kernel.store %c[%i] safe [0], %sum
}

kernel.func @chunk_of_a_split_loop(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  // expected-remark @below {{a loop cannot be both split and cut into chunks}}
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2, schedule.trips = #schedule.split<threads 2>}
  kernel.store %c[%i] safe [0], %sum
}

kernel.func @staged_with_no_chunk(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    // expected-remark @below {{is not made in every trip of a chunked loop}}
    %x = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  }
  kernel.store %c[%i] safe [0], %sum
}

kernel.func @staged_and_checked(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    // expected-remark @below {{the index into `a` is checked}}
    %x = kernel.load %a[%i, %k] safe [0] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2}
  kernel.store %c[%i] safe [0], %sum
}

kernel.func @staged_element_is_the_same_for_all(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    // expected-remark @below {{all work items access one element of `a`}}
    %x = kernel.load %a[%n, %n] safe [0, 1] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2}
  kernel.store %c[%i] safe [0], %sum
}

kernel.func @staged_index_is_carried(%a: !ints, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %end = scf.for %k = %zero to %n step %one iter_args(%at = %i) -> (i64) : i64 {
    // expected-remark @below {{cannot be worked out ahead of its trip}}
    %next = kernel.load %a[%at] safe [0] {schedule.staged = "chunk"} : i64
    scf.yield %next : i64
  } {schedule.chunk = 2}
}

kernel.func @staged_store_is_read_back(%c: !matrix, %x: f32, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    // expected-remark @below {{the loop does more with `c` than update each element}}
    kernel.store %c[%i, %k] safe [0, 1], %x {schedule.staged = "chunk"}
    %first = kernel.load %c[%i, %zero] safe [0, 1] : f32
  } {schedule.chunk = 2}
}

kernel.func @no_tensor_cores(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  // expected-remark @below {{this device has no tensor cores for what this loop does}}
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.chunk = 2, schedule.cores}
  kernel.store %c[%i] safe [0], %sum
}

kernel.func @split_loop_with_an_unknown_step(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  // expected-remark @below {{the loop's step is not a constant}}
  %sum = scf.for %k = %zero to %n step %n iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.trips = #schedule.split<threads 2>}
  kernel.store %c[%i] safe [0], %sum
}

kernel.func @split_loop_with_a_check(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    // expected-remark @below {{this is checked in each trip}}
    %x = kernel.load %a[%i, %k] safe [0] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.trips = #schedule.split<threads 2>}
  kernel.store %c[%i] safe [0], %sum
}

kernel.func @trips_meet_in_memory(%c: !matrix, %x: f32, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    %next = arith.addi %k, %one : i64
    %y = kernel.load %c[%i, %k] safe [0, 1] : f32
    // expected-remark @below {{two trips may meet at an element of `c`}}
    kernel.store %c[%i, %next] safe [0, 1], %y
  } {schedule.trips = #schedule.split<threads 2>}
}

kernel.func @chain_that_loads(%a: !ints, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %end = scf.for %k = %zero to %n step %one iter_args(%at = %i) -> (i64) : i64 {
    // expected-remark @below {{this access waits for the trip before}}
    %next = kernel.load %a[%at] safe [0] : i64
    scf.yield %next : i64
  } {schedule.trips = #schedule.split<threads 2>}
}

kernel.func @split_loop_writes_a_local_array(%x: f32, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %own = kernel.local : !kernel.array<4xf32, local>
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
    // expected-remark @below {{the loop writes a local array}}
    kernel.store %own[%k] safe [0], %x
  } {schedule.trips = #schedule.split<threads 2>}
}

kernel.func @team_wider_than_a_warp(%c: !floats, %a: !matrix, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  // expected-remark @below {{among one number of threads, within a warp}}
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %more = arith.addf %t, %x : f32
    scf.yield %more : f32
  } {schedule.trips = #schedule.split<threads 64>}
  kernel.store %c[%i] safe [0], %sum
}

kernel.func @teams_of_a_warp_part_ways(%c: !matrix, %x: f32, %n: i64) over ["size(0)"]
    attributes {schedule.axes = [#schedule.split<threads 4>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %early = arith.cmpi slt, %i, %n : i64
  scf.if %early {
    // expected-remark @below {{the work items of a warp do not reach this loop together}}
    scf.for %k = %zero to %n step %one : i64 {
      kernel.store %c[%i, %k] safe [0, 1], %x
    } {schedule.trips = #schedule.split<threads 2>}
  }
}

// -----

// expected-error @below {{a schedule needs `schedule.axes` and `schedule.lanes` on the kernel}}
kernel.func @no_lanes() over ["size(0)"] attributes {schedule.axes = [#schedule.split<threads 4>]} {
}
