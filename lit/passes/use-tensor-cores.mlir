// RUN: pumice-opt %s -p 'assume-bounds,form-blocks{has_tensor_cores=true},stage,jam,use-tensor-cores' | filecheck %s

!matrix = !kernel.array<?x?xf32, global>
!halves = !kernel.array<?x?xf16, global>
!brains = !kernel.array<?x?xbf16, global>

// Only `b`, whose trips lie along its first axis, is turned as it is loaded.
// CHECK-LABEL: @warp_takes_sixteen_by_sixteen(
// CHECK-COUNT-2: kernel.shared : !kernel.array<16x24xf16, shared>
// CHECK-NOT: {{schedule.product|math.fma}}
// CHECK: ldmatrix.sync.aligned.m8n8.x4.shared
// CHECK: ldmatrix.sync.aligned.m8n8.x4.trans.shared
// CHECK-COUNT-2: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
// CHECK-NOT: {{mma.sync|schedule.product|math.fma}}
// CHECK-COUNT-8: kernel.store %c[
kernel.func @warp_takes_sixteen_by_sixteen(%c: !matrix, %a: !halves, %b: !halves, %n: i64) fastmath over ["size(0)", "size(1)"]
    attributes {schedule.axes = [#schedule.split<threads 8, items 2>, #schedule.split<threads 4, items 4, run 2>], schedule.lanes = 1} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %p = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f16
    %q = kernel.load %b[%k, %j] safe [0, 1] {schedule.staged = "1"} : f16
    %x = arith.extf %p : f16 to f32
    %y = arith.extf %q : f16 to f32
    %more = math.fma %x, %y, %t : f32
    scf.yield %more : f32
  } {schedule.chunk = 16, schedule.cores}
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @short_chunk_is_filled_with_zeros(
// CHECK: kernel.load %a[
// CHECK: arith.select {{.*}} : bf16
// CHECK-COUNT-2: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
kernel.func @short_chunk_is_filled_with_zeros(%c: !matrix, %a: !brains, %b: !brains, %n: i64) fastmath over ["size(0)", "size(1)"]
    lacks ["n % 16 == 0"]
    attributes {schedule.axes = [#schedule.split<threads 8, items 2>, #schedule.split<threads 4, items 4, run 2>], schedule.lanes = 1} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %p = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : bf16
    %q = kernel.load %b[%k, %j] safe [0, 1] {schedule.staged = "1"} : bf16
    %x = arith.extf %p : bf16 to f32
    %y = arith.extf %q : bf16 to f32
    %more = math.fma %x, %y, %t : f32
    scf.yield %more : f32
  } {schedule.chunk = 16, schedule.cores}
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @order_of_the_sum_is_kept(
// CHECK-NOT: mma.sync
kernel.func @order_of_the_sum_is_kept(%c: !matrix, %a: !halves, %b: !halves, %n: i64) over ["size(0)", "size(1)"]
    attributes {schedule.axes = [#schedule.split<threads 8, items 2>, #schedule.split<threads 4, items 4, run 2>], schedule.lanes = 1} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  // expected-remark @below {{would add up these products in another order}}
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %p = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f16
    %q = kernel.load %b[%k, %j] safe [0, 1] {schedule.staged = "1"} : f16
    %x = arith.extf %p : f16 to f32
    %y = arith.extf %q : f16 to f32
    %more = math.fma %x, %y, %t : f32
    scf.yield %more : f32
  } {schedule.chunk = 16, schedule.cores}
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @wide_floats(
// CHECK-NOT: mma.sync
kernel.func @wide_floats(%c: !matrix, %a: !matrix, %b: !matrix, %n: i64) fastmath over ["size(0)", "size(1)"]
    attributes {schedule.axes = [#schedule.split<threads 8, items 2>, #schedule.split<threads 4, items 4, run 2>], schedule.lanes = 1} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  // expected-remark @below {{no tensor cores for what this loop does}}
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %p = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f32
    %q = kernel.load %b[%k, %j] safe [0, 1] {schedule.staged = "1"} : f32
    %more = math.fma %p, %q, %t : f32
    scf.yield %more : f32
  } {schedule.chunk = 16, schedule.cores}
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @items_lie_otherwise(
// CHECK-NOT: mma.sync
kernel.func @items_lie_otherwise(%c: !matrix, %a: !halves, %b: !halves, %n: i64) fastmath over ["size(0)", "size(1)"]
    attributes {schedule.axes = [#schedule.split<threads 8, items 2>, #schedule.split<threads 4, items 4>], schedule.lanes = 1} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  // expected-remark @below {{do not hold their items as the tensor cores do}}
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %p = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f16
    %q = kernel.load %b[%k, %j] safe [0, 1] {schedule.staged = "1"} : f16
    %x = arith.extf %p : f16 to f32
    %y = arith.extf %q : f16 to f32
    %more = math.fma %x, %y, %t : f32
    scf.yield %more : f32
  } {schedule.chunk = 16, schedule.cores}
  kernel.store %c[%i, %j] safe [0, 1], %sum
}

// CHECK-LABEL: @shallow_chunk(
// CHECK-NOT: mma.sync
kernel.func @shallow_chunk(%c: !matrix, %a: !halves, %b: !halves, %n: i64) fastmath over ["size(0)", "size(1)"]
    attributes {schedule.axes = [#schedule.split<threads 8, items 2>, #schedule.split<threads 4, items 4, run 2>], schedule.lanes = 1} {
  %i = kernel.global_id 0 : i64
  %j = kernel.global_id 1 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %nothing = arith.constant 0.0 : f32
  // expected-remark @below {{do not hold their items as the tensor cores do}}
  %sum = scf.for %k = %zero to %n step %one iter_args(%t = %nothing) -> (f32) : i64 {
    %p = kernel.load %a[%i, %k] safe [0, 1] {schedule.staged = "chunk"} : f16
    %q = kernel.load %b[%k, %j] safe [0, 1] {schedule.staged = "1"} : f16
    %x = arith.extf %p : f16 to f32
    %y = arith.extf %q : f16 to f32
    %more = math.fma %x, %y, %t : f32
    scf.yield %more : f32
  } {schedule.chunk = 8, schedule.cores}
  kernel.store %c[%i, %j] safe [0, 1], %sum
}
