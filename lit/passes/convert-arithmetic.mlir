// RUN: pumice-opt %s -p convert-arithmetic | filecheck %s

// CHECK-LABEL: @a_product_joins_its_one_sum(
kernel.func @a_product_joins_its_one_sum(%a: f32, %b: f32) {
  // CHECK-NEXT: %[[N:.*]] = spirv.op exact "FNegate"(%a)
  // CHECK-NEXT: spirv.op exact glsl "Fma"(%[[N]], %b, %b)
  // CHECK-NEXT: }
  %p = arith.mulf %a, %b : f32
  %s = arith.subf %b, %p : f32
}

// CHECK-LABEL: @unless_it_is_told_not_to(
kernel.func @unless_it_is_told_not_to(%a: f32, %b: f32) uncontracted {
  // CHECK-NEXT: exact "FMul"
  // CHECK-NEXT: exact "FAdd"
  %p = arith.mulf %a, %b : f32
  %s = arith.addf %p, %b : f32
}

// CHECK-LABEL: @fastmath_is_not_exact(
kernel.func @fastmath_is_not_exact(%a: f32) fastmath {
  // CHECK-NEXT: spirv.op "FDiv"
  %q = arith.divf %a, %a : f32
}

// CHECK-LABEL: @what_vulkan_lacks_is_spelt_out(
kernel.func @what_vulkan_lacks_is_spelt_out(%a: i64, %c: i1, %x: f32) {
  // CHECK-COUNT-2: "ShiftRightArithmetic"
  // CHECK: "UMod"
  // CHECK-NEXT: "BitwiseXor"
  // CHECK-NEXT: "ISub"
  %r = arith.remsi %a, %a : i64
  // CHECK-COUNT-2: "BitCount"({{.*}}) : (i32) -> i32
  %n = math.ctpop %a : i64
  // CHECK: "Select"(%c
  %one = arith.extui %c : i1 to i64
  // CHECK: "IsNan"(%x)
  %nan = arith.cmpf uno, %x, %x : f32
}
