// RUN: pumice-opt %s -p assume-bounds,speculate | filecheck %s

!floats = !kernel.array<?xf32, global>

// The load relied on its guard, so it becomes quiet.
// CHECK-LABEL: @guard_on_an_id(
// CHECK: %x = kernel.load %a[%left] {quiet} : f32
// CHECK-NEXT: %v = arith.select %inner, %x, %other
// CHECK-NEXT: kernel.store %c[%i] safe [0], %v
kernel.func @guard_on_an_id(%c: !floats, %a: !floats, %other: f32) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %left = arith.subi %i, %one : i64
  %inner = arith.cmpi sge, %i, %one : i64
  %v = scf.if %inner -> (f32) {
    %x = kernel.load %a[%left] safe [0] : f32
    scf.yield %x : f32
  } else {
    scf.yield %other : f32
  }
  kernel.store %c[%i] safe [0], %v
}

// CHECK-LABEL: @store_keeps_its_guard(
// CHECK: %x = kernel.load %a[%i] safe [0]
// CHECK-NEXT: scf.if %inner {
// CHECK-NEXT: kernel.store %c[%i] safe [0], %x
kernel.func @store_keeps_its_guard(%c: !floats, %a: !floats) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %inner = arith.cmpi sge, %i, %one : i64
  scf.if %inner {
    %x = kernel.load %a[%i] safe [0] : f32
    kernel.store %c[%i] safe [0], %x
  }
}

// CHECK-LABEL: @guard_that_the_launch_meets(
// CHECK-NEXT: requires {{.*}}"size(0) <= n"
// CHECK-NOT: scf.if
// CHECK: %x = kernel.load %a[%i] safe [0] : f32
// CHECK-NEXT: kernel.store
kernel.func @guard_that_the_launch_meets(%c: !floats, %a: !floats, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %inside = arith.cmpi slt, %i, %n : i64
  scf.if %inside {
    %x = kernel.load %a[%i] safe [0] : f32
    kernel.store %c[%i] safe [0], %x
  }
}

// CHECK-LABEL: @trips_after_an_exit(
// CHECK: scf.for
// CHECK-NOT: scf.if
// CHECK: kernel.load %a[%k]
// CHECK-NOT: scf.if
// CHECK: schedule.exit
kernel.func @trips_after_an_exit(%a: !floats, %wanted: f32, %n: i64) over ["size(0)"] attributes {schedule.wanted} {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %no = arith.constant false
  %yes = arith.constant true
  %any = scf.for %k = %zero to %n step %one iter_args(%done = %no) -> (i1) : i64 {
    %going = arith.xori %done, %yes : i1
    %now = scf.if %going -> (i1) {
      %x = kernel.load %a[%k] safe [0] : f32
      %found = arith.cmpf oeq, %x, %wanted : f32
      scf.yield %found : i1
    } else {
      scf.yield %done : i1
    }
    schedule.exit %now
    scf.yield %now : i1
  }
}

// CHECK-LABEL: @these_branches_stay(
// CHECK: scf.if %valid {
// CHECK-NEXT: kernel.load
// CHECK: scf.if %alone {
// CHECK-NEXT: kernel.load
// CHECK: scf.if %inner {
// CHECK-NEXT: kernel.load
kernel.func @these_branches_stay(%a: !floats, %b: !floats, %at: !kernel.array<?xi64, global>) over ["size(0)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %inner = arith.cmpi sge, %i, %one : i64
  // It is on data.
  %j = kernel.load %at[%i] safe [0] : i64
  %valid = arith.cmpi sge, %j, %one : i64
  scf.if %valid {
    %x = kernel.load %a[%j] safe [0] : f32
  }
  // One work item takes it.
  %alone = arith.cmpi eq, %i, %one : i64
  scf.if %alone {
    %x = kernel.load %a[%i] safe [0] : f32
  }
  // Its load may fault.
  scf.if %inner {
    %x = kernel.load %b[%j] : f32
  }
}

// CHECK-LABEL: @atomic(
// CHECK-NOT: quiet
kernel.func @atomic(%c: !floats, %a: !floats) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %inner = arith.cmpi sge, %i, %one : i64
  scf.if %inner {
    %x = kernel.load %a[%i] safe [0] : f32
    %old = kernel.atomic add %c[%one] safe [0], %x : f32
  }
}

// CHECK-LABEL: @loop_whose_bound_is_data(
// CHECK-NOT: quiet
kernel.func @loop_whose_bound_is_data(%c: !floats, %ends: !kernel.array<?xi64, global>, %x: f32) over ["size(0)"]
    attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %inner = arith.cmpi sge, %i, %one : i64
  scf.if %inner {
    %end = kernel.load %ends[%i] safe [0] : i64
    scf.for %k = %one to %end step %one : i64 {
      kernel.store %c[%k] safe [0], %x
    }
  }
}

// CHECK-LABEL: @stencil_is_left_for_peeling(
// CHECK: scf.if %inner {
// CHECK-NEXT: kernel.load
kernel.func @stencil_is_left_for_peeling(%a: !floats) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %left = arith.subi %i, %one : i64
  %right = arith.addi %i, %one : i64
  %inner = arith.cmpi sge, %i, %one : i64
  scf.if %inner {
    %x = kernel.load %a[%left] safe [0] : f32
    %y = kernel.load %a[%i] safe [0] : f32
    %z = kernel.load %a[%right] safe [0] : f32
  }
}

// CHECK-LABEL: @small_launch(
// CHECK: scf.if %inner {
// CHECK-NEXT: kernel.load
kernel.func @small_launch(%a: !floats) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %inner = arith.cmpi sge, %i, %one : i64
  scf.if %inner {
    %x = kernel.load %a[%i] safe [0] : f32
  }
}
