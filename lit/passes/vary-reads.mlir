// RUN: pumice-opt %s -p vary-reads | filecheck %s

// CHECK-LABEL: @in_a_branch(
kernel.func @in_a_branch(%a: !kernel.array<?xf32, global>, %i: i32, %c: i1) block [32, 1, 1] {
  // CHECK-NEXT: %[[HIDDEN:\w+]] = low.launch_value "0"
  // CHECK-NEXT: %[[MASK:\w+]] = spirv.software_mask
  // CHECK-NEXT: %[[LANE:\w+]] = spirv.built_in "SubgroupLocalInvocationId"
  // CHECK-NEXT: %[[VARYING:\w+]] = arith.andi %[[LANE]], %[[HIDDEN]]
  // CHECK-NEXT: %[[ZERO:\w+]] = arith.andi %[[VARYING]], %[[MASK]]
  // CHECK-NEXT: scf.if
  // CHECK-NEXT: %[[OFFSET:\w+]] = arith.addi %i, %[[ZERO]]
  // CHECK-NEXT: low.read %a[%[[OFFSET]]]
  scf.if %c {
    %x = low.read %a[%i] : f32
  }
}

// CHECK-LABEL: @a_read_that_is_always_made_stays(
kernel.func @a_read_that_is_always_made_stays(%a: !kernel.array<?xf32, global>, %i: i32) block [32, 1, 1] {
  // CHECK-NEXT: low.read %a[%i]
  %x = low.read %a[%i] : f32
}
