// RUN: pumice-opt %s -p contract | filecheck %s

// CHECK-LABEL: @sum_in_a_loop(
// CHECK-SAME: uncontracted
// CHECK: scf.for
// CHECK-NEXT: %more = math.fma %a, %b, %t {low.contracted} : f32
// CHECK-NEXT: scf.yield %more
kernel.func @sum_in_a_loop(%a: f32, %b: f32, %n: i64) over ["size(0)"] {
  %one = arith.constant 1 : i64
  %total = scf.for %k = %one to %n step %one iter_args(%t = %a) -> (f32) : i64 {
    %product = arith.mulf %a, %b : f32
    %more = arith.addf %t, %product : f32
    scf.yield %more : f32
  }
}

// CHECK-LABEL: @differences(
// CHECK-NEXT: %[[A:\w+]] = arith.negf %a
// CHECK-NEXT: %less = math.fma %[[A]], %b, %t
// CHECK-NEXT: %[[T:\w+]] = arith.negf %t
// CHECK-NEXT: %excess = math.fma %a, %b, %[[T]]
// CHECK-NEXT: }
kernel.func @differences(%a: f64, %b: f64, %t: f64) over ["size(0)", "size(1)"] {
  %product = arith.mulf %a, %b : f64
  %less = arith.subf %t, %product : f64
  %excess = arith.subf %product, %t : f64
}

// CHECK-LABEL: @first_of_two_products(
// CHECK-NEXT: %second = arith.mulf %b, %b
// CHECK-NEXT: %sum = math.fma %a, %a, %second
kernel.func @first_of_two_products(%a: f32, %b: f32) over ["size(0)", "size(1)"] {
  %first = arith.mulf %a, %a : f32
  %second = arith.mulf %b, %b : f32
  %sum = arith.addf %first, %second : f32
}

// CHECK-LABEL: @cube_is_a_product(
// CHECK: %[[TWO:\w+]] = arith.constant 2.0
// CHECK-NEXT: %[[SQUARE:\w+]] = math.powf %a, %[[TWO]]
// CHECK: %sum = math.fma %[[SQUARE]], %{{\w+}}, %t
kernel.func @cube_is_a_product(%a: f32, %t: f32) over ["size(0)", "size(1)"] {
  %three = arith.constant 3.0 : f32
  %cube = math.powf %a, %three : f32
  %sum = arith.addf %cube, %t : f32
}

// CHECK-LABEL: @these_products_stay(
// CHECK-SAME: uncontracted
// CHECK-NOT: math.fma
kernel.func @these_products_stay(%a: f32, %h: f16) over ["size(0)", "size(1)"] {
  // Its rounded value is needed anyway.
  %shared = arith.mulf %a, %a : f32
  %sum = arith.addf %shared, %a : f32
  %quotient = arith.divf %a, %shared : f32
  // This difference must be 0.
  %twice = arith.mulf %sum, %a : f32
  %nothing = arith.subf %twice, %twice : f32
  // Narrow floats are rounded after each operation.
  %narrow = arith.mulf %h, %h : f16
  %half = arith.addf %narrow, %h : f16
}

// CHECK-LABEL: @fastmath_leaves_it_to_the_toolchain(
// CHECK-NOT: {{uncontracted|math.fma}}
kernel.func @fastmath_leaves_it_to_the_toolchain(%a: f32) fastmath over ["size(0)", "size(1)"] {
  %product = arith.mulf %a, %a : f32
  %sum = arith.addf %product, %a : f32
}

// CHECK-LABEL: @one_axis_and_no_loop(
// CHECK-NOT: {{uncontracted|math.fma}}
kernel.func @one_axis_and_no_loop(%a: f32) over ["size(0)"] {
  %product = arith.mulf %a, %a : f32
  %sum = arith.addf %product, %a : f32
}
