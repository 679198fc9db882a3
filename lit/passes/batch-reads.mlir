// RUN: pumice-opt %s -p 'batch-reads{trips=2 max_ops=4}' | filecheck %s

!floats = !kernel.array<?xf32, global>

// CHECK-LABEL: @a_sum_takes_two_trips_at_once(
kernel.func @a_sum_takes_two_trips_at_once(%x: !floats, %start: i32, %stop: i32, %step: i32, %zero: f32) block [32, 1, 1] {
  // CHECK: %[[LONGEST:\w+]] = arith.constant 1073741823 : i32
  // CHECK-NEXT: arith.cmpi sle, %step, %[[LONGEST]]
  // CHECK: %[[LAST:\w+]] = arith.select %{{\w+}}, %{{\w+}}, %start
  // CHECK: %[[REACHED:\w+]], %[[PART:\w+]] = scf.for %[[I:\w+]] = %start to %[[LAST]]
  // CHECK-NEXT: low.read %x[%[[I]]]
  // CHECK-NEXT: %[[FIRST:\w+]] = arith.addf
  // CHECK-NEXT: %[[NEXT:\w+]] = arith.addi %[[I]], %step
  // CHECK-NEXT: low.read %x[%[[NEXT]]]
  // CHECK-NEXT: arith.addf %[[FIRST]]
  // CHECK: scf.for %{{\w+}} = %[[REACHED]] to %stop step %step iter_args(%{{\w+}} = %[[PART]])
  // CHECK: low.rolled
  %total = scf.for %i = %start to %stop step %step iter_args(%sum = %zero) -> (f32) : i32 {
    %item = low.read %x[%i] : f32
    %more = arith.addf %sum, %item : f32
    scf.yield %more : f32
  }
}

// CHECK-LABEL: @a_loop_that_writes_stays(
kernel.func @a_loop_that_writes_stays(%x: !floats, %start: i32, %stop: i32, %step: i32) block [32, 1, 1] {
  // CHECK-NEXT: scf.for %i = %start to %stop
  scf.for %i = %start to %stop step %step : i32 {
    %item = low.read %x[%i] : f32
    low.write %x[%start], %item
  }
}

// CHECK-LABEL: @so_does_one_that_reads_nothing(
kernel.func @so_does_one_that_reads_nothing(%start: i32, %stop: i32, %step: i32) block [32, 1, 1] {
  // CHECK-NEXT: scf.for %i = %start to %stop
  %total = scf.for %i = %start to %stop step %step iter_args(%sum = %start) -> (i32) : i32 {
    %more = arith.addi %sum, %i : i32
    scf.yield %more : i32
  }
}

// CHECK-LABEL: @and_a_long_one(
kernel.func @and_a_long_one(%x: !floats, %start: i32, %stop: i32, %step: i32, %zero: f32) block [32, 1, 1] {
  // CHECK-NEXT: scf.for %i = %start to %stop
  %total = scf.for %i = %start to %stop step %step iter_args(%sum = %zero) -> (f32) : i32 {
    %item = low.read %x[%i] : f32
    %square = arith.mulf %item, %item : f32
    %cube = arith.mulf %square, %item : f32
    %both = arith.addf %square, %cube : f32
    %more = arith.addf %sum, %both : f32
    scf.yield %more : f32
  }
}
