// RUN: pumice-opt %s -p inline-maths | filecheck %s

!floats = !kernel.array<?xf32, global>

// CHECK-LABEL: @exp_becomes_strict_arithmetic(
kernel.func @exp_becomes_strict_arithmetic(%a: !floats, %i: i64, %x: f32) {
  // CHECK-NOT: math.exp
  // CHECK: arith.mulf {{.*}}low.strict
  // CHECK-NOT: math.exp
  // CHECK: %twice = arith.addf %[[Y:\w+]], %[[Y]] : f32
  %y = math.exp %x : f32
  %twice = arith.addf %y, %y : f32
  kernel.store %a[%i], %twice
}

// CHECK-LABEL: @two_operands_in_float64(
kernel.func @two_operands_in_float64(%x: f64, %y: f64) {
  // CHECK-NOT: math.powf
  %z = math.powf %x, %y : f64
}

// CHECK-LABEL: @what_the_library_lacks_stays(
kernel.func @what_the_library_lacks_stays(%x: f32) {
  // CHECK-NEXT: %root = math.sqrt %x : f32
  // CHECK-NEXT: %whole = math.floor %x : f32
  // CHECK-NEXT: }
  %root = math.sqrt %x : f32
  %whole = math.floor %x : f32
}

// CHECK-LABEL: @a_rare_path_stands_once(
kernel.func @a_rare_path_stands_once(%x: f32) {
  // CHECK-COUNT-2: low.pure_call @sin_float32_rare(
  // CHECK: kernel.func @sin_float32_rare(
  // CHECK-NOT: kernel.func @sin
  %y = math.sin %x : f32
  %z = math.sin %y : f32
}

// CHECK-LABEL: @many_uses_call_one_copy(
kernel.func @many_uses_call_one_copy(%numbers: !kernel.array<?xf64, global>) {
  %i = kernel.global_id 0 : i64
  %x = kernel.load %numbers[%i] : f64
  // CHECK-COUNT-4: low.pure_call @pow_float64(
  // CHECK: kernel.func @pow_float64(
  %a = math.powf %x, %x : f64
  %b = math.powf %a, %a : f64
  %c = math.powf %b, %b : f64
  %d = math.powf %c, %c : f64
}
