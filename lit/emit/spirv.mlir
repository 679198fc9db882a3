// RUN: pumice-opt %s -t vulkan:denormal32=1,nearest=1 | filecheck %s

// CHECK: OpMemoryModel PhysicalStorageBuffer64 Vulkan
// CHECK: OpEntryPoint GLCompute %main "sum_kernel"
// CHECK: OpExecutionMode %main DenormPreserve 32
// CHECK-NEXT: OpExecutionMode %main RoundingModeRTE 32
// CHECK: OpExecutionMode %main LocalSize 64 1 1
// CHECK-NOT: DescriptorSet
// CHECK: %Push = OpTypeStruct %i64
kernel.func @sum(%x: !kernel.array<?xf32, global>, %n: i64) unchecked block [8, 8, 1] {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %start = arith.constant 1.5 : f32
  // CHECK: OpConstant %f32 !0x3fc00000 ; 1.5
  // CHECK: %total_1 = OpPhi %f32 %f32_x3fc00000h %entry %sum_1 %next_1
  // CHECK-NEXT: OpLoopMerge %done_1 %next_1 None
  // CHECK: %sum_1 = OpFAdd %f32 %total_1
  %all = scf.for %i = %zero to %n step %one iter_args(%total = %start) -> (f32) : i64 {
    %item = kernel.load %x[%i] : f32
    %sum = arith.addf %total, %item : f32
    kernel.store %x[%i], %sum
    scf.yield %sum : f32
  }
  // CHECK: %done_1 = OpLabel
  // CHECK: OpStore {{.*}} %total_1 Aligned|NonPrivatePointer 4
  kernel.store %x[%zero], %all
}
