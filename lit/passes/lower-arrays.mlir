// RUN: pumice-opt %s -p fuse-arrays,lower-arrays --split-input-file | filecheck %s
// RUN: pumice-opt %s -p 'fuse-arrays,lower-arrays{chains=true}' --split-input-file | filecheck %s --check-prefix=CHAINS

// CHECK: kernel.func @shift_0(%x0: !kernel.array<?xf32, global>, %x1: !kernel.array<?xf32, global>, %x2: f32) uncontracted over ["size(0)"]
// CHECK: kernel.load %x1[%j] safe [0]
// CHECK: arith.addf
// CHECK: kernel.store %x0[%j] safe [0]
// CHECK: array.launch @shift_0(%out, %x, %k) [j]
array.func @shift(%x: !array.of<f32 [j]>, %k: !array.number<f32>, %out: !array.of<f32 [j]>) {
  %y = array.map(%x, %k) : !array.of<f32 [j]> {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    array.yield %c : f32
  }
  array.store %y to %out
}

// -----

// With no identity, a flag says whether there is a total yet. A second loop writes the items.
// CHECK: kernel.func @centre_0({{.*}}) fastmath over ["size(0)"]
// CHECK: scf.for {{.*}} -> (i1, f32)
// CHECK: schedule.term
// CHECK: schedule.term
// CHECK: scf.for
// CHECK: kernel.store %x0[%i, {{.*}}]
// CHECK: array.launch @centre_0(%x) [i] along [j] most 256
array.func @centre(%x: !array.of<f32 [i, j]>) fastmath {
  %total = array.reduce(%x) along [j] most 256 count 1 width 4 : !array.of<f32 [i]> {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    array.yield %c : f32
  }
  %y = array.map(%x, %total) : !array.of<f32 [i, j]> {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    array.yield %c : f32
  }
  array.store %y to %x
}

// -----

// The pieces' totals are reduced by a second launch or, with `chains`, by the last piece to finish.
// CHECK: kernel.func @pieces_0(
// CHECK: arith.minsi
// CHECK: scf.for {{.*}} -> (i32)
// CHECK: kernel.func @pieces_1(
// CHAINS: kernel.func @pieces_0({{.*}}, %counters: !kernel.array<?xi32, global>)
// CHAINS: [[LAST:%.*]] = schedule.arrive 1 with %counters
// CHAINS-NEXT: scf.if [[LAST]]
// CHAINS: schedule.term
// CHAINS: array.launch @pieces_0({{.*}}) [i] along [j] {{.*}} into k by 4096 chained
// CHAINS-NOT: array.launch @pieces_1
array.func @pieces(%x: !array.of<i32 [i, j]>, %out: !array.of<i32 [i]>) {
  %parts = array.reduce(%x) along [j] most 65536 count 1 width 1 into k by 4096 from [0 : i32] : !array.of<i32 [i, k]> {
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    array.yield %c : i32
  }
  %total = array.reduce(%parts) along [k] most 16 count 1 width 1 from [0 : i32] : !array.of<i32 [i]> {
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    array.yield %c : i32
  }
  array.store %total to %out
}

// -----

// A row of several axes is one loop. No array has `k`, so its length is a parameter.
// CHECK: kernel.func @places_0({{.*}}, %length_k: i64)
// CHECK: scf.for
// CHECK-NOT: scf.for
// CHECK: kernel.mod {{.*}}, %length_k
// CHECK: array.launch
array.func @places(%x: !array.of<i64 [j]>, %out: !array.of<i64 []>) {
  %places = array.place : !array.of<i64 [j, k]>
  %items = array.map(%x, %places) : !array.of<i64 [j, k]> {
  ^bb0(%a: i64, %b: i64):
    %c = arith.muli %a, %b : i64
    array.yield %c : i64
  }
  %total = array.reduce(%items) along [j, k] most 64 count 1 width 4 from [0] : !array.of<i64 []> {
  ^bb0(%a: i64, %b: i64):
    %c = arith.addi %a, %b : i64
    array.yield %c : i64
  }
  array.store %total to %out
}
