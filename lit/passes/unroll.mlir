// RUN: pumice-opt %s -p 'unroll{max_ops=16}' | filecheck %s

!ints = !kernel.array<?xi64, global>

// CHECK-LABEL: @short_loop(
kernel.func @short_loop(%out: !ints, %x: i64) over ["size(0)"] {
  %one = arith.constant 1 : i64
  %two = arith.constant 2 : i64
  %four = arith.constant 4 : i64
  // CHECK: %four = arith.constant
  // CHECK-NEXT: %[[FIRST:\w+]] = arith.constant 1 : i64
  // CHECK-NEXT: %[[A:\w+]] = arith.addi %x, %[[FIRST]]
  // CHECK-NEXT: %[[SECOND:\w+]] = arith.constant 3 : i64
  // CHECK-NEXT: %[[B:\w+]] = arith.addi %[[A]], %[[SECOND]]
  // CHECK-NEXT: kernel.store %out[%x], %[[B]]
  %total = scf.for %k = %one to %four step %two iter_args(%sum = %x) -> (i64) : i64 {
    %next = arith.addi %sum, %k : i64
    scf.yield %next : i64
  }
  kernel.store %out[%x], %total
}

// CHECK-LABEL: @long_and_unknown_loops_stay(
kernel.func @long_and_unknown_loops_stay(%out: !ints, %n: i64) over ["size(0)"] {
  %one = arith.constant 1 : i64
  %many = arith.constant 100 : i64
  // CHECK: scf.for %j = %one to %many
  scf.for %j = %one to %many step %one : i64 {
    kernel.store %out[%j], %j
  }
  // CHECK: scf.for %k = %one to %n
  scf.for %k = %one to %n step %one : i64 {
    kernel.store %out[%k], %k
  }
}

// CHECK-LABEL: @loop_with_a_barrier_stays(
kernel.func @loop_with_a_barrier_stays(%out: !ints) block [32, 1, 1] {
  %one = arith.constant 1 : i64
  %three = arith.constant 3 : i64
  // CHECK: scf.for
  scf.for %k = %one to %three step %one : i64 {
    kernel.store %out[%k], %k
    kernel.barrier
  }
}

// CHECK-LABEL: @launch_by_blocks_unrolls_all_but_shared_memory(
kernel.func @launch_by_blocks_unrolls_all_but_shared_memory(%out: !ints) block [32, 1, 1] {
  %one = arith.constant 1 : i64
  %three = arith.constant 3 : i64
  %tile = kernel.shared : !kernel.array<4xi64, shared>
  // CHECK: %tile = kernel.shared
  // CHECK-NEXT: %[[FIRST:\w+]] = arith.constant 1 : i64
  // CHECK-NEXT: kernel.store %out[%[[FIRST]]]
  // CHECK-NEXT: %[[SECOND:\w+]] = arith.constant 2 : i64
  // CHECK-NEXT: kernel.store %out[%[[SECOND]]]
  scf.for %j = %one to %three step %one : i64 {
    kernel.store %out[%j], %j
  }
  // CHECK-NEXT: scf.for %k = %one to %three
  scf.for %k = %one to %three step %one : i64 {
    kernel.store %tile[%k], %k
  }
}

// CHECK-LABEL: @longer_loops_over_tables(
kernel.func @longer_loops_over_tables(%out: !ints, %x: i64) over ["size(0)"] {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %eight = arith.constant 8 : i64
  %table = kernel.constant "0001020304050607" : !kernel.array<8xi8, constant>
  // CHECK-NOT: scf.for
  // CHECK-COUNT-8: kernel.load %table
  scf.for %k = %zero to %eight step %one : i64 {
    %entry = kernel.load %table[%k] : i8
    %wide = arith.extsi %entry : i8 to i64
    kernel.store %out[%k], %wide
  }
  // CHECK: scf.for %j
  scf.for %j = %zero to %eight step %one : i64 {
    %unknown = arith.addi %j, %x : i64
    %entry = kernel.load %table[%unknown] : i8
    kernel.store %out[%j], %j
  }
}
