// RUN: pumice-opt %s --split-input-file -p inline-calls | filecheck %s
// RUN: pumice-opt %s --split-input-file -p 'inline-calls{min_ops=2 max_growth=0 weighs_losses=false}' | filecheck %s --check-prefix=KEPT

// CHECK-NOT: @square
// KEPT-NOT: @square
kernel.func @square(%x: f32) -> (f32) {
  %y = arith.mulf %x, %x : f32
  kernel.return %y : f32
}
// CHECK-NOT: @powers
kernel.func @powers(%x: f32) -> (f32, f32) {
  %second = kernel.call @square(%x) : (f32) -> f32
  %third = arith.mulf %second, %x : f32
  kernel.return %second, %third : f32, f32
}

// CHECK-LABEL: @twice(
// CHECK-COUNT-4: arith.mulf
// CHECK-NOT: call
// KEPT-LABEL: @twice(
// KEPT-COUNT-2: low.pure_call @powers(
// KEPT: kernel.func @powers(%x: f32) -> (f32, f32) fastmath {
// KEPT-COUNT-2: arith.mulf
kernel.func @twice(%a: !kernel.array<f32, global>, %v: f32) fastmath {
  %p, %q = kernel.call @powers(%v) : (f32) -> (f32, f32)
  %r, %s = kernel.call @powers(%q) : (f32) -> (f32, f32)
  kernel.store %a[], %s
}

// A function with one call gains nothing by staying out of line.
// KEPT-LABEL: @once(
// KEPT-NOT: call
// CHECK-LABEL: @once(
kernel.func @once(%v: f32) {
  %p, %q = kernel.call @powers(%v) : (f32) -> (f32, f32)
}

// -----

// A fault must name the call that led to it, and a long loop must be able to stop.
kernel.func @checks(%x: i64) -> () {
  %zero = arith.constant 0 : i64
  %ok = arith.cmpi sgt, %x, %zero : i64
  kernel.assert %ok, "not positive"
  kernel.return
}
kernel.func @counts(%n: i64) -> (i64) {
  %one = arith.constant 1 : i64
  %total = scf.for %i = %one to %n step %one iter_args(%sum = %one) -> (i64) : i64 {
    %next = arith.addi %sum, %i : i64
    scf.yield %next : i64
  }
  kernel.return %total : i64
}
// KEPT-LABEL: @never_kept(
// KEPT-NOT: call
// CHECK-LABEL: @never_kept(
// CHECK-COUNT-2: kernel.assert
kernel.func @never_kept(%n: i64) {
  %a = kernel.call @counts(%n) : (i64) -> i64
  %b = kernel.call @counts(%a) : (i64) -> i64
  kernel.call @checks(%a) : (i64) -> ()
  kernel.call @checks(%b) : (i64) -> ()
}

// -----

kernel.func @look_up(%i: i64) -> (i8) {
  %table = kernel.constant "0102" : !kernel.array<2xi8, constant>
  %entry = kernel.load %table[%i] : i8
  kernel.return %entry : i8
}
// CHECK-LABEL: @inlined_copies_share_a_table(
// CHECK-NEXT: kernel.constant
// CHECK-NOT: kernel.constant
kernel.func @inlined_copies_share_a_table(%i: i64, %sometimes: i1) {
  scf.if %sometimes {
    %a = kernel.call @look_up(%i) : (i64) -> i8
  }
  %b = kernel.call @look_up(%i) : (i64) -> i8
}
