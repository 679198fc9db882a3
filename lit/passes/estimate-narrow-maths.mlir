// RUN: pumice-opt %s -p estimate-narrow-maths | filecheck %s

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
