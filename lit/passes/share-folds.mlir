// RUN: pumice-opt %s -p resolve-launch,form-blocks,share-out --split-input-file | filecheck %s

// A team of two warps: each thread adds its terms as a tree, and the parts are joined by shuffles
// and then through shared memory.
// CHECK-LABEL: @rows(
// CHECK-SAME: block [64, 1, 1]
// CHECK: kernel.shared : !kernel.array<2xf32, shared>
// CHECK-COUNT-2: kernel.load
// CHECK-NOT: schedule.term
// CHECK-COUNT-5: low.shuffle
// CHECK: kernel.barrier
// CHECK: kernel.store
kernel.func @rows(%out: !kernel.array<?xf32, global>, %a: !kernel.array<?x?xf32, global>) over ["size(0)"] attributes {schedule.axes = [#schedule.split<>], schedule.lanes = 0} {
  %i = kernel.global_id 0 : i64
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = kernel.extent %a, 1
  %nothing = arith.constant -0.0 : f32
  %sum = scf.for %k = %c0 to %n step %c1 iter_args(%total = %nothing) -> (f32) : i64 {
    %x = kernel.load %a[%i, %k] safe [0, 1] : f32
    %term = schedule.term %x into %total : f32
    %next = arith.addf %total, %term : f32
    scf.yield %next : f32
  } {schedule.trips = #schedule.split<threads 64, items 2>}
  kernel.store %out[%i] safe [0], %sum
}

// -----

// With no schedule, a fold runs in order, and each work item draws a ticket of its own.
// CHECK-LABEL: @unscheduled(
// CHECK-NOT: schedule.
// CHECK: kernel.atomic add %counters{{.*}} order "acq_rel"
// CHECK: kernel.store %counters
// CHECK: arith.addi %total, %k
kernel.func @unscheduled(%out: !kernel.array<?xi64, global>, %counters: !kernel.array<?xi32, global>, %n: i64) over ["size(0)"] {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %last = schedule.arrive 0 with %counters : !kernel.array<?xi32, global>
  scf.if %last {
    %sum = scf.for %k = %c0 to %n step %c1 iter_args(%total = %c0) -> (i64) : i64 {
      %term = schedule.term %k into %total in_order : i64
      %next = arith.addi %total, %term : i64
      scf.yield %next : i64
    }
    kernel.store %out[%c0], %sum
  }
}
