// RUN: pumice-opt %s -p lower-arithmetic,remove-dead-code | filecheck %s

!floats = !kernel.array<?xf32, global>
!ints = !kernel.array<?xi64, global>
!bytes = !kernel.array<?xi8, global>

// CHECK-LABEL: @power_of_two_shifts_with_the_sign(
kernel.func @power_of_two_shifts_with_the_sign(%out: !ints, %x: i64) {
  %four = arith.constant 4 : i64
  // CHECK: arith.constant 2 : i64
  // CHECK-NEXT: %[[Q:\w+]] = arith.shrsi %x,
  // CHECK-NEXT: arith.constant 3 : i64
  // CHECK-NEXT: %[[R:\w+]] = arith.andi %x,
  // CHECK-NEXT: kernel.store %out[%[[R]]], %[[Q]]
  %q = kernel.floordiv %x, %four : i64
  %r = kernel.mod %x, %four : i64
  kernel.store %out[%r], %q
}

// CHECK-LABEL: @natural_numbers_need_no_correction(
kernel.func @natural_numbers_need_no_correction(%out: !ints, %x: i64, %n: i64) requires ["0 <= x", "1 <= n"] {
  // CHECK: %[[R:\w+]] = arith.remui %x, %n
  // CHECK-NEXT: kernel.store %out[%x], %[[R]]
  %r = kernel.mod %x, %n : i64
  kernel.store %out[%x], %r
}

// CHECK-LABEL: @negative_dividend_is_corrected(
kernel.func @negative_dividend_is_corrected(%out: !ints, %x: i64, %n: i64) requires ["1 <= n"] {
  // CHECK: %[[R:\w+]] = arith.remsi %x, %n
  // CHECK: %[[UP:\w+]] = arith.addi %[[R]], %n
  // CHECK-NEXT: arith.select {{%\w+}}, %[[UP]], %[[R]]
  %r = kernel.mod %x, %n : i64
  kernel.store %out[%x], %r
}

// CHECK-LABEL: @any_divisor_never_traps(
kernel.func @any_divisor_never_traps(%out: !ints, %x: i64, %n: i64) {
  // CHECK: %[[SAFE:\w+]] = arith.select {{%\w+}}, {{%\w+}}, %n
  // CHECK: arith.divsi %x, %[[SAFE]]
  // CHECK: arith.remsi %x, %[[SAFE]]
  %q = kernel.floordiv %x, %n : i64
  kernel.store %out[%x], %q
}

// CHECK-LABEL: @small_power_multiplies(
kernel.func @small_power_multiplies(%out: !ints, %x: i64) {
  %three = arith.constant 3 : i64
  // CHECK-NEXT: %[[SQUARE:\w+]] = arith.muli %x, %x
  // CHECK-NEXT: arith.muli %[[SQUARE]], %x
  %cube = kernel.power %x, %three : i64
  kernel.store %out[%x], %cube
}

// sqrt differs at -0.0 and -inf.
// CHECK-LABEL: @fractional_power_stays(
kernel.func @fractional_power_stays(%out: !floats, %i: i64, %x: f32) {
  %half = arith.constant 0.5 : f32
  // CHECK: math.powf %x, %half
  %root = math.powf %x, %half : f32
  kernel.store %out[%i], %root
}

// CHECK-LABEL: @conversion_saturates(
kernel.func @conversion_saturates(%out: !bytes, %i: i64, %x: f32) {
  // CHECK: %[[INSIDE:\w+]] = arith.select {{%\w+}}, %x,
  // CHECK-NEXT: arith.fptosi %[[INSIDE]] : f32 to i8
  // CHECK-DAG: arith.constant -128 : i8
  // CHECK-DAG: arith.constant 127 : i8
  %n = kernel.to_int %x : f32 to i8
  kernel.store %out[%i], %n
}

// CHECK-LABEL: @wrapping_around(
kernel.func @wrapping_around(%out: !kernel.array<?xi64, global>, %n: i64) over ["size(0)"] requires ["size(0) <= 1000", "1 <= n"] {
  // CHECK-NEXT: "size(0) <= n
  // CHECK-NOT: arith.rem
  // CHECK: arith.cmpi slt, %left
  // CHECK-NOT: arith.rem
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %left = arith.subi %i, %one : i64
  %wrapped = kernel.mod %left, %n : i64
  kernel.store %out[%i], %wrapped
}

// CHECK-LABEL: @many_periods(
kernel.func @many_periods(%out: !kernel.array<?xi64, global>, %n: i64) over ["size(0)"] requires ["size(0) <= 1000", "1 <= n"] {
  // CHECK: arith.remui %i, %n
  %i = kernel.global_id 0 : i64
  %column = kernel.mod %i, %n : i64
  kernel.store %out[%i], %column
}
