// RUN: pumice-opt %s -p narrow-conversions | filecheck %s

// CHECK-LABEL: @clamped(
kernel.func @clamped(%x: f32, %n: i64) over ["size(0)"] {
  // CHECK-NEXT: requires ["0 <= n", "n <= 8388608"]
  %zero = arith.constant 0.0 : f32
  %high = arith.sitofp %n : i64 to f32
  %raised = arith.maxnumf %x, %zero : f32
  %is_over = arith.cmpf olt, %high, %raised : f32
  %clamped = arith.select %is_over, %high, %raised : f32
  // CHECK: %[[I:\w+]] = arith.fptosi %{{\w+}} : f32 to i32
  // CHECK-NEXT: %[[KEPT:\w+]] = arith.minui %[[I]]
  // CHECK-NEXT: arith.extsi %[[KEPT]]
  %i = kernel.to_int %clamped : f32 to i64
}

// CHECK-LABEL: @these_stay(
// CHECK-NOT: arith.fptosi
kernel.func @these_stay(%x: f32, %y: f32, %n: i64) over ["size(0)"] lacks ["n <= 8388608"] {
  %zero = arith.constant 0.0 : f32
  %ten = arith.constant 10.0 : f32
  %raised = arith.maxnumf %x, %zero : f32
  %on_one_side = kernel.to_int %raised : f32 to i64

  %rounded = arith.sitofp %n : i64 to f32
  %clamped = arith.minnumf %raised, %rounded : f32
  %by_an_inexact_limit = kernel.to_int %clamped : f32 to i64

  // If %y is NaN, this gives %raised, however large.
  %is_over = arith.cmpf olt, %ten, %y : f32
  %lowered = arith.select %is_over, %ten, %y : f32
  %is_under = arith.cmpf olt, %lowered, %zero : f32
  %between = arith.select %is_under, %zero, %lowered : f32
  %least = arith.minnumf %raised, %between : f32
  %by_what_may_be_nan = kernel.to_int %least : f32 to i64
}
