// RUN: pumice-opt %s -p defer-checks | filecheck %s

!ints = !kernel.array<?xi64, global>

// CHECK-LABEL: @loop_that_reads(
kernel.func @loop_that_reads(%out: !ints, %at: !ints, %x: !ints, %a: i64, %b: i64) over ["size(0)"] {
  // CHECK-NEXT: requires ["1 <= shape(x, 0)"]
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  // CHECK: low.launch_value "shape(at, 0)"
  // CHECK: %{{\w+}}, %[[BAD:\w+]] = scf.for
  // CHECK-NEXT: %[[J:\w+]] = kernel.load %at[%{{\w+}}] safe [0]
  // CHECK-NEXT: %[[INSIDE:\w+]] = arith.cmpi ult, %[[J]]
  // CHECK: arith.ori
  // CHECK-NEXT: %[[CLAMPED:\w+]] = arith.select %[[INSIDE]], %[[J]]
  // CHECK-NEXT: kernel.load %x[%[[CLAMPED]]] safe [0]
  // CHECK: %[[TOTAL:\w+]] = scf.if %[[BAD]]
  // CHECK-NEXT: scf.for %{{\w+}} = %a to %b
  // CHECK-NEXT: kernel.load %at[%{{\w+}}] : i64
  // CHECK-NEXT: kernel.load %x[%{{\w+}}] : i64
  // CHECK: low.rolled
  // CHECK: low.rare
  // CHECK-NEXT: kernel.store %out[%zero], %[[TOTAL]]
  %total = scf.for %k = %a to %b step %one iter_args(%sum = %zero) -> (i64) : i64 {
    %j = kernel.load %at[%k] : i64
    %v = kernel.load %x[%j] : i64
    %next = arith.addi %sum, %v : i64
    scf.yield %next : i64
  }
  kernel.store %out[%zero], %total
}

// CHECK-LABEL: @empty_array_has_no_element_to_clamp_to(
kernel.func @empty_array_has_no_element_to_clamp_to(%x: !ints, %n: i64) over ["size(0)"] lacks ["1 <= shape(x, 0)"] {
  %one = arith.constant 1 : i64
  // CHECK: kernel.load %x[%{{\w+}}] {quiet}
  %last = scf.for %k = %one to %n step %one iter_args(%j = %one) -> (i64) : i64 {
    %next = kernel.load %x[%j] : i64
    scf.yield %next : i64
  }
}

// A clamped load could give an inner loop a bound that the program never had.
// CHECK-LABEL: @bounds_of_inner_loops_stay_as_they_were(
kernel.func @bounds_of_inner_loops_stay_as_they_were(%x: !ints, %n: i64) over ["size(0)"] {
  %one = arith.constant 1 : i64
  // CHECK: kernel.load %x[%{{\w+}}] {quiet}
  scf.for %k = %one to %n step %one : i64 {
    %square = arith.muli %k, %k : i64
    %stop = kernel.load %x[%square] : i64
    scf.for %j = %one to %stop step %one : i64 {
    }
  }
}

// CHECK-LABEL: @loop_that_writes(
kernel.func @loop_that_writes(%out: !ints, %n: i64) over ["size(0)"] {
  %one = arith.constant 1 : i64
  // CHECK: scf.if
  // CHECK-NEXT: scf.for
  // CHECK-NEXT: kernel.store %out[%{{\w+}}], %one
  // CHECK-NEXT: low.rolled
  // CHECK-NEXT: } else {
  // CHECK: scf.for
  // CHECK-NEXT: kernel.store %out[%{{\w+}}] safe [0], %one
  // CHECK: low.rare
  scf.for %k = %one to %n step %one : i64 {
    kernel.store %out[%k], %one
  }
}

// CHECK-LABEL: @loads_in_a_row(
kernel.func @loads_in_a_row(%out: !ints, %x: !ints, %i: i64) over ["size(0)"] {
  // CHECK-NEXT: %[[J:\w+]] = kernel.load %x[%i] {quiet}
  // CHECK-NEXT: kernel.load %x[%[[J]]] {quiet}
  // CHECK: scf.if
  // CHECK-NEXT: kernel.load %x[%i] : i64
  // CHECK-NEXT: kernel.load %x[%[[J]]] : i64
  // CHECK-NEXT: low.rare
  // CHECK-NEXT: kernel.store
  // CHECK-NEXT: kernel.load %out[%i] : i64
  %j = kernel.load %x[%i] : i64
  %v = kernel.load %x[%j] : i64
  kernel.store %out[%i], %v
  %alone = kernel.load %out[%i] : i64
}

// CHECK-LABEL: @these_stay(
// CHECK-NOT: scf.if
kernel.func @these_stay(%out: !ints, %n: i64) block [32, 1, 1] {
  %one = arith.constant 1 : i64
  scf.for %unchecked = %one to %n step %one : i64 {
    %v = kernel.load %out[%unchecked] safe [0] : i64
  }
  scf.for %k = %one to %n step %one : i64 {
    %not_linear = arith.muli %k, %k : i64
    kernel.store %out[%not_linear], %one
  }
  scf.for %together = %one to %n step %one : i64 {
    kernel.store %out[%together], %one
    kernel.barrier
  }
  %shared_by_the_block = scf.for %j = %one to %n step %one iter_args(%last = %one) -> (i64) : i64 {
    %v = kernel.load %out[%j] : i64
    scf.yield %v : i64
  }
}
