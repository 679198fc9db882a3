// RUN: pumice-opt %s -p hide-from-driver | filecheck %s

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

// CHECK-LABEL: @scaled(
kernel.func @scaled(%a: i64) {
  // CHECK: %[[HIDDEN:\w+]] = arith.shrui %a
  // CHECK-NEXT: %b = arith.shli %[[HIDDEN]], %far
  // CHECK-NEXT: %c = arith.shli %a, %near
  %far = arith.constant 31 : i64
  %near = arith.constant 3 : i64
  %b = arith.shli %a, %far : i64
  %c = arith.shli %a, %near : i64
}

// CHECK-LABEL: @three_ways(
kernel.func @three_ways(%a: i64, %b: i64) {
  // CHECK-NEXT: arith.cmpi slt, %a, %b
  // CHECK-NEXT: arith.cmpi sle, %b, %a
  // CHECK: %[[HIDDEN:\w+]] = arith.shrui %a
  // CHECK-NEXT: arith.cmpi sgt, %[[HIDDEN]], %b
  %less = arith.cmpi slt, %a, %b : i64
  %opposite = arith.cmpi sle, %b, %a : i64
  %more = arith.cmpi sgt, %a, %b : i64
}
