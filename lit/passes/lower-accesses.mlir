// RUN: pumice-opt %s -p lower-accesses | filecheck %s

!floats = !kernel.array<?xf32, global>
!matrix = !kernel.array<?x?xf32, global>

// CHECK-LABEL: @dense_rows(
kernel.func @dense_rows(%m: !matrix, %i: i64, %j: i64) {
  // CHECK-NEXT: requires ["stride(m, 1) == 1", "span(m) <= 2147483647"]
  // CHECK-NEXT: %[[I:\w+]] = arith.trunci %i : i64 to i32
  // CHECK-NEXT: %[[J:\w+]] = arith.trunci %j : i64 to i32
  // CHECK-NEXT: %[[STRIDE:\w+]] = low.launch_value "stride(m, 0)" : i32
  // CHECK-NEXT: %[[ROW:\w+]] = arith.muli %[[I]], %[[STRIDE]]
  // CHECK-NEXT: %[[AT:\w+]] = arith.addi %[[ROW]], %[[J]]
  // CHECK-NEXT: low.read %m[%[[AT]]]
  %x = kernel.load %m[%i, %j] safe [0, 1] : f32
}

// CHECK-LABEL: @huge_strided_view(
kernel.func @huge_strided_view(%a: !floats, %i: i64) lacks [
    "stride(a, 0) == 1", "stride(a, 0) == 0", "stride(a, 0) == -1", "stride(a, 0) == 2",
    "stride(a, 0) == 3", "stride(a, 0) == 4", "span(a) <= 2147483647"] {
  // CHECK: %[[STRIDE:\w+]] = low.launch_value "stride(a, 0)" : i64
  // CHECK-NEXT: %[[AT:\w+]] = arith.muli %i, %[[STRIDE]]
  // CHECK-NEXT: low.read %a[%[[AT]]]
  %x = kernel.load %a[%i] safe [0] : f32
}

// CHECK-LABEL: @reversed_view(
kernel.func @reversed_view(%a: !floats, %i: i64) lacks ["stride(a, 0) == 1", "stride(a, 0) == 0"] {
  // CHECK-NEXT: requires ["stride(a, 0) == -1"
  // CHECK-NOT: low.launch_value
  // CHECK: low.read
  %x = kernel.load %a[%i] safe [0] : f32
}

// The check sees all 64 bits of the index, and reads it as unsigned.
// CHECK-LABEL: @check_becomes_a_branch(
kernel.func @check_becomes_a_branch(%a: !floats, %i: i64) {
  // CHECK: %[[N:\w+]] = low.launch_value "shape(a, 0)" : i64
  // CHECK-NEXT: %[[INSIDE:\w+]] = arith.cmpi ult, %i, %[[N]] : i64
  // CHECK-NEXT: scf.if %[[INSIDE]]
  // CHECK: low.read %a
  // CHECK: } else {
  // CHECK: kernel.assert {{%\w+}}, "index {} is out of range for `a` with shape ({},)"{{ ?}}(%i, %[[N]])
  // CHECK-NEXT: %[[ZERO:\w+]] = arith.constant 0.000000e+00
  // CHECK-NEXT: scf.yield %[[ZERO]]
  %x = kernel.load %a[%i] : f32
}

// CHECK-LABEL: @local_arrays_are_cleared(
kernel.func @local_arrays_are_cleared() {
  // CHECK-NEXT: low.alloca : !kernel.array<2xf32, local>
  // CHECK-COUNT-2: low.write
  %small = kernel.local : !kernel.array<2xf32, local>
  // CHECK: low.alloca : !kernel.array<100xf32, local>
  // CHECK: scf.for
  // CHECK-NEXT: low.write
  %large = kernel.local : !kernel.array<100xf32, local>
}

// CHECK-LABEL: @short_rows_are_packed(
kernel.func @short_rows_are_packed(%m: !matrix, %padded: !matrix, %i: i64) lacks ["stride(padded, 0) == 3"] {
  // CHECK-NEXT: "stride(m, 0) == 3"
  // CHECK-SAME: "stride(padded, 0) == 4"
  // CHECK-NOT: low.launch_value
  %first = arith.constant 0 : i64
  %third = arith.constant 2 : i64
  %x = kernel.load %m[%i, %first] safe [0, 1] : f32
  %z = kernel.load %m[%i, %third] safe [0, 1] : f32
  kernel.store %padded[%i, %first] safe [0, 1], %x
  kernel.store %padded[%i, %third] safe [0, 1], %z
}

// CHECK-LABEL: @rows_of_any_length(
kernel.func @rows_of_any_length(%m: !matrix, %i: i64) {
  // CHECK-NEXT: requires ["stride(m, 1) == 1", "span(m) <= 2147483647"]
  %second = arith.constant 1 : i64
  %x = kernel.load %m[%i, %second] safe [0, 1] : f32
  %y = kernel.load %m[%i, %i] safe [0, 1] : f32
}
