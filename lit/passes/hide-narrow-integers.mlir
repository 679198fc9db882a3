// RUN: pumice-opt %s -p hide-narrow-integers | filecheck %s

// CHECK-LABEL: @widened(
kernel.func @widened(%a: i8, %b: i8) {
  // CHECK-NEXT: %c = arith.subi
  // CHECK-NEXT: low.launch_value "0"
  // CHECK: %[[HIDDEN:\w+]] = arith.shrui %c
  // CHECK-NEXT: arith.extsi %[[HIDDEN]]
  %c = arith.subi %a, %b : i8
  %d = arith.extsi %c : i8 to i32
}

// CHECK-LABEL: @counted(
kernel.func @counted(%a: i16) {
  // CHECK: %[[HIDDEN:\w+]] = arith.shrui {{.*}} : i32
  // CHECK-NEXT: math.ctpop %[[HIDDEN]] : i32
  %n = math.ctpop %a : i16
}

// CHECK-LABEL: @wide_or_only_wrapped_again(
kernel.func @wide_or_only_wrapped_again(%a: i8, %b: i32) {
  // CHECK-NOT: arith.shrui
  %c = arith.subi %a, %a : i8
  %d = arith.muli %c, %c : i8
  %e = arith.subi %b, %b : i32
  %f = arith.extsi %e : i32 to i64
}
