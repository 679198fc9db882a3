// RUN: pumice-opt %s -p resolve-launch,assume-bounds,remove-checks | filecheck %s

!floats = !kernel.array<?xf32, global>
!ints = !kernel.array<?xi64, global>
!matrix = !kernel.array<?x?xf32, global>

// CHECK-LABEL: @own_item_is_checked_by_the_launch(
kernel.func @own_item_is_checked_by_the_launch(%a: !floats) over ["size(0)"] {
  // CHECK-NEXT: "size(0) <= shape(a, 0)"
  %i = kernel.global_id 0 : i64
  // CHECK: kernel.load %a[%i] safe [0]
  %x = kernel.load %a[%i] : f32
}

// CHECK-LABEL: @launch_that_is_too_large(
kernel.func @launch_that_is_too_large(%a: !floats) over ["size(0)"] lacks ["size(0) <= shape(a, 0)"] {
  %i = kernel.global_id 0 : i64
  // CHECK: kernel.load %a[%i] : f32
  %x = kernel.load %a[%i] : f32
}

// CHECK-LABEL: @left_neighbour_needs_its_guard(
kernel.func @left_neighbour_needs_its_guard(%a: !floats) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %left = arith.subi %i, %one : i64
  %inner = arith.cmpi sgt, %i, %zero : i64
  scf.if %inner {
    // CHECK: %guarded = kernel.load %a[%left] safe [0]
    %guarded = kernel.load %a[%left] : f32
  } else {
    // CHECK: %wrong_arm = kernel.load %a[%left] : f32
    %wrong_arm = kernel.load %a[%left] : f32
  }
  // CHECK: %bare = kernel.load %a[%left] : f32
  %bare = kernel.load %a[%left] : f32
}

// CHECK-LABEL: @index_from_data(
kernel.func @index_from_data(%m: !matrix, %at: !ints) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %j = kernel.load %at[%i] : i64
  // CHECK: kernel.load %m[%i, %j] safe [0] : f32
  %x = kernel.load %m[%i, %j] : f32
  %n = kernel.extent %m, 1
  %below = arith.cmpi slt, %j, %n : i64
  scf.if %below {
    // CHECK: %may_be_negative = kernel.load %m[%i, %j] safe [0] : f32
    %may_be_negative = kernel.load %m[%i, %j] : f32
  }
}

// CHECK-LABEL: @shared_array_one_too_short(
kernel.func @shared_array_one_too_short() block [32, 1, 1] {
  %fits = kernel.shared : !kernel.array<32xf32, shared>
  %short = kernel.shared : !kernel.array<31xf32, shared>
  %t = kernel.thread_idx x : i64
  // CHECK: kernel.load %fits[%t] safe [0]
  // CHECK-NEXT: kernel.load %short[%t] : f32
  %x = kernel.load %fits[%t] : f32
  %y = kernel.load %short[%t] : f32
}

// CHECK-LABEL: @only_a_proven_assertion_goes(
kernel.func @only_a_proven_assertion_goes() block [32, 1, 1] {
  %t = kernel.thread_idx x : i64
  %last = arith.constant 31 : i64
  %always = arith.cmpi sle, %t, %last : i64
  %mostly = arith.cmpi slt, %t, %last : i64
  // CHECK-NOT: "always"
  // CHECK: kernel.assert %mostly
  kernel.assert %always, "always"
  kernel.assert %mostly, "mostly"
}

// CHECK-LABEL: @unchecked_kernel(
kernel.func @unchecked_kernel(%m: !matrix, %at: !ints, %i: i64) unchecked over ["size(0)"] {
  %j = kernel.load %at[%i] : i64
  // CHECK: kernel.load %m[%j, %j] safe [0, 1]
  %x = kernel.load %m[%j, %j] : f32
}

// CHECK-LABEL: @whole_steps(
kernel.func @whole_steps(%a: !kernel.array<?xf32, global>) over ["size(0)"] requires ["shape(a, 0) <= 1000"] {
  %zero = arith.constant 0 : i64
  %three = arith.constant 3 : i64
  %four = arith.constant 4 : i64
  %n = low.launch_value "shape(a, 0)" : i64
  %rest = kernel.mod %n, %four : i64
  %stop = arith.subi %n, %rest : i64
  scf.for %k = %zero to %stop step %four : i64 {
    %last = arith.addi %k, %three : i64
    // CHECK: kernel.load %a[%last] safe [0]
    %x = kernel.load %a[%last] : f32
    %beyond = arith.addi %k, %four : i64
    // CHECK: kernel.load %a[%beyond] : f32
    %y = kernel.load %a[%beyond] : f32
  }
}
