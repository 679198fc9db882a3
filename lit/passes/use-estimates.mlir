// RUN: pumice-opt %s -p use-estimates | filecheck %s

// CHECK-LABEL: @narrow(
kernel.func @narrow(%x: bf16) {
  // CHECK: %[[ROOT:\w+]] = math.exp2 {{.*}}low.estimate{{.*}} : f32
  // CHECK-NEXT: %[[SQUARE:\w+]] = arith.mulf %[[ROOT]], %[[ROOT]]
  // CHECK-NEXT: arith.truncf %[[SQUARE]] : f32 to bf16
  %y = math.exp %x : bf16
}

// CHECK-LABEL: @float32_needs_every_bit(
kernel.func @float32_needs_every_bit(%x: f32) {
  // CHECK-NEXT: math.exp %x : f32
  %y = math.exp %x : f32
}

// CHECK-LABEL: @roots(
kernel.func @roots(%x: f32, %y: f32) {
  %some = arith.constant 0.01 : f32
  %square = arith.mulf %x, %x : f32
  %product = arith.mulf %x, %y : f32
  %normal = arith.addf %square, %some : f32
  %any = arith.addf %product, %some : f32
  // CHECK: math.rsqrt %normal {low.estimate} : f32
  // CHECK-NEXT: math.rsqrt %any : f32
  // CHECK-NEXT: math.rsqrt %square : f32
  %0 = math.rsqrt %normal : f32
  %1 = math.rsqrt %any : f32
  %2 = math.rsqrt %square : f32
}
