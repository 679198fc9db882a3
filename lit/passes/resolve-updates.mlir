// RUN: pumice-opt %s -p assume-bounds,resolve-updates | filecheck %s

!floats = !kernel.array<?xf32, global>
!ints = !kernel.array<?xi64, global>

// CHECK-LABEL: @own_element_stays_plain(
// CHECK: stride(a, 0) == 1
kernel.func @own_element_stays_plain(%a: !floats, %x: f32) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  // CHECK: %old = kernel.load %a[%i]
  %old = kernel.load %a[%i] : f32
  %new = arith.addf %old, %x : f32
  // CHECK: kernel.store %a[%i], %new{{$}}
  kernel.store %a[%i], %new {update}
}

// CHECK-LABEL: @index_from_data_becomes_atomic(
kernel.func @index_from_data_becomes_atomic(%a: !floats, %at: !ints, %x: f32) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  // CHECK: %k = kernel.load %at[%i]
  %k = kernel.load %at[%i] : i64
  // CHECK-NEXT: kernel.atomic sub %a[%k], %x
  // CHECK-NEXT: }
  %old = kernel.load %a[%k] : f32
  %new = arith.subf %old, %x : f32
  kernel.store %a[%k], %new {update}
}

// CHECK-LABEL: @rounding_that_no_atomic_has_is_retried(
kernel.func @rounding_that_no_atomic_has_is_retried(%a: !ints, %k: i64, %x: f64) over ["size(0)"] {
  // CHECK: kernel.atomic load %a[%k]
  // CHECK-NEXT: scf.while
  // CHECK: arith.addf
  // CHECK: kernel.atomic compare_exchange %a[%k]
  // CHECK-NOT: kernel.store
  %old = kernel.load %a[%k] : i64
  %wide = arith.sitofp %old : i64 to f64
  %sum = arith.addf %wide, %x : f64
  %new = kernel.to_int %sum : f64 to i64
  kernel.store %a[%k], %new {update}
}

// CHECK-LABEL: @launch_by_blocks_stays_plain(
kernel.func @launch_by_blocks_stays_plain(%a: !ints, %k: i64) block [32, 1, 1] {
  %old = kernel.load %a[%k] : i64
  %new = arith.addi %old, %k : i64
  // CHECK: kernel.store %a[%k], %new{{$}}
  kernel.store %a[%k], %new {update}
}
