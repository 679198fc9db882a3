// RUN: pumice-opt %s -p 'compact-hits{min_cost=1}' | filecheck %s

!floats = !kernel.array<?xf32, global>
!ints = !kernel.array<?xi32, global>

// CHECK-LABEL: @the_hits_are_found_first(
kernel.func @the_hits_are_found_first(%starts: !ints, %x: !floats, %out: !floats, %p: f32) block [32, 1, 1] {
  %one = arith.constant 1 : i32
  %stop = arith.constant 1000 : i32
  %cell = arith.fptosi %p : f32 to i32
  %start = low.read %starts[%cell] : i32
  // CHECK: scf.for %[[BASE:\w+]] = %start to %stop
  // CHECK: %[[HITS:\w+]], %{{\w+}} = scf.for %{{\w+}} = %[[BASE]]
  // CHECK: arith.cmpf
  // CHECK: scf.while (%{{\w+}} = %[[HITS]]
  // CHECK: math.ctpop
  // CHECK-NOT: scf.if
  // CHECK: arith.addf
  %total = scf.for %k = %start to %stop step %one iter_args(%sum = %p) -> (f32) : i32 {
    %item = low.read %x[%k] : f32
    %near = arith.cmpf olt, %item, %p : f32
    %next = scf.if %near -> (f32) {
      %more = arith.addf %sum, %item : f32
      scf.yield %more : f32
    } else {
      scf.yield %sum : f32
    }
    scf.yield %next : f32
  }
  low.write %out[%cell], %total
}

// CHECK-LABEL: @a_test_that_needs_the_trip_before_stays(
kernel.func @a_test_that_needs_the_trip_before_stays(%starts: !ints, %x: !floats, %out: !floats, %p: f32) block [32, 1, 1] {
  %one = arith.constant 1 : i32
  %stop = arith.constant 1000 : i32
  %cell = arith.fptosi %p : f32 to i32
  %start = low.read %starts[%cell] : i32
  // CHECK: scf.for %k = %start to %stop step %one
  // CHECK-NOT: math.ctpop
  %total = scf.for %k = %start to %stop step %one iter_args(%sum = %p) -> (f32) : i32 {
    %item = low.read %x[%k] : f32
    %near = arith.cmpf olt, %item, %sum : f32
    %next = scf.if %near -> (f32) {
      %more = arith.addf %sum, %item : f32
      scf.yield %more : f32
    } else {
      scf.yield %sum : f32
    }
    scf.yield %next : f32
  }
  low.write %out[%cell], %total
}
