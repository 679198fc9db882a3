// RUN: pumice-opt %s -p assume-bounds,peel-edges | filecheck %s --check-prefixes=BOTH,GPU
// RUN: pumice-opt %s -p 'assume-bounds,peel-edges{has_lanes=true}' | filecheck %s --check-prefixes=BOTH,CPU

!floats = !kernel.array<?xf32, global>

// BOTH-LABEL: @clamp(
// BOTH: %{{\w+}}, %[[HIGHEST:\w+]] = schedule.span #builtin.int<0>
// BOTH: arith.{{\w+}} {{.*}}%[[HIGHEST]]
// BOTH: %[[INSIDE:\w+]] = arith.cmpi sge
// BOTH-NEXT: scf.if %[[INSIDE]] {
// BOTH-NOT: arith.minsi
// BOTH: kernel.load %a[%right]
// BOTH: %[[OUTSIDE:\w+]] = arith.{{xori|cmpi slt}}
// BOTH-NEXT: scf.if %[[OUTSIDE]] {
// BOTH: arith.minsi
// BOTH: {schedule.edge}
kernel.func @clamp(%c: !floats, %a: !floats, %last: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %right = arith.addi %i, %one : i64
  %at = arith.minsi %right, %last : i64
  %x = kernel.load %a[%at] safe [0] : f32
  %y = kernel.load %a[%i] safe [0] : f32
  %sum = arith.addf %x, %y : f32
  kernel.store %c[%i] safe [0], %sum
}

// GPU-LABEL: @one_guard_pays_only_on_a_gpu(
// GPU: %[[LOWEST:\w+]], %{{\w+}} = schedule.span #builtin.int<0>
// GPU: arith.{{\w+}} {{.*}}%[[LOWEST]]
// GPU: scf.if
// GPU-NOT: scf.if
// GPU: kernel.store
// GPU: scf.if
// GPU: scf.if
// GPU: {schedule.edge}
// CPU-LABEL: @one_guard_pays_only_on_a_gpu(
// CPU-NOT: schedule.{{span|edge}}
kernel.func @one_guard_pays_only_on_a_gpu(%c: !floats, %a: !floats) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %inner = arith.cmpi sge, %i, %one : i64
  scf.if %inner {
    %left = arith.subi %i, %one : i64
    %x = kernel.load %a[%left] safe [0] : f32
    %y = kernel.load %a[%i] safe [0] : f32
    %sum = arith.addf %x, %y : f32
    kernel.store %c[%i] safe [0], %sum
  }
}

// BOTH-LABEL: @no_shared_loads_pays_only_on_a_cpu(
// GPU-NOT: schedule.{{span|edge}}
// CPU: {schedule.edge}
kernel.func @no_shared_loads_pays_only_on_a_cpu(%c: !floats, %a: !floats, %last: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %right = arith.addi %i, %one : i64
  %at = arith.minsi %right, %last : i64
  %x = kernel.load %a[%at] safe [0] : f32
  kernel.store %c[%i] safe [0], %x
}

// BOTH-LABEL: @long_loop_would_hold_up_the_edges(
// BOTH-NOT: schedule.{{span|edge}}
kernel.func @long_loop_would_hold_up_the_edges(%c: !floats, %a: !floats, %last: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %right = arith.addi %i, %one : i64
  %at = arith.minsi %right, %last : i64
  %x = kernel.load %a[%at] safe [0] : f32
  %y = kernel.load %a[%i] safe [0] : f32
  %sum = arith.addf %x, %y : f32
  scf.for %k = %one to %last step %one : i64 {
    kernel.store %c[%i] safe [0], %sum
  }
}

// BOTH-LABEL: @short_axis(
// BOTH-NOT: schedule.{{span|edge}}
kernel.func @short_axis(%c: !floats, %a: !floats, %last: i64) over ["size(0)"]
    lacks ["96 <= size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %right = arith.addi %i, %one : i64
  %at = arith.minsi %right, %last : i64
  %x = kernel.load %a[%at] safe [0] : f32
  %y = kernel.load %a[%i] safe [0] : f32
  %sum = arith.addf %x, %y : f32
  kernel.store %c[%i] safe [0], %sum
}

// BOTH-LABEL: @used_atomic(
// BOTH-NOT: schedule.{{span|edge}}
kernel.func @used_atomic(%c: !floats, %a: !floats, %last: i64) over ["size(0)"] attributes {schedule.wanted} {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %right = arith.addi %i, %one : i64
  %at = arith.minsi %right, %last : i64
  %x = kernel.load %a[%at] safe [0] : f32
  %y = kernel.load %a[%i] safe [0] : f32
  %sum = arith.addf %x, %y : f32
  %old = kernel.atomic add %c[%one] safe [0], %sum : f32
  kernel.store %c[%i] safe [0], %old
}

// BOTH-LABEL: @small_launch(
// BOTH-NOT: schedule.{{span|edge}}
kernel.func @small_launch(%c: !floats, %a: !floats, %last: i64) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %right = arith.addi %i, %one : i64
  %at = arith.minsi %right, %last : i64
  %x = kernel.load %a[%at] safe [0] : f32
  %y = kernel.load %a[%i] safe [0] : f32
  %sum = arith.addf %x, %y : f32
  kernel.store %c[%i] safe [0], %sum
}
