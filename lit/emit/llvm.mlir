// RUN: pumice-opt %s --target cpu:haswell | filecheck %s

!floats = !kernel.array<?xf32, global>
!ints = !kernel.array<?xi64, global>
!bytes = !kernel.array<?xi8, global>

// CHECK: define internal void @.blocks(ptr %c.0, ptr noalias %a.1,
// CHECK: load <32 x float>, ptr {{.*}}, align 4
// CHECK-NEXT: fadd contract <32 x float>
// CHECK: store <32 x float> {{.*}}, align 4
// CHECK: getelementptr float, ptr %a.1
// CHECK-NEXT: call <32 x float> @llvm.masked.load.v32f32.p0(
// CHECK: getelementptr float, ptr %c.0
// CHECK-NEXT: call void @llvm.masked.store.v32f32.p0(
// CHECK-LABEL: define void @pumice_add(
kernel.func @add(%c: !floats, %a: !floats) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %x = kernel.load %a[%i] : f32
  %sum = arith.addf %x, %x : f32
  kernel.store %c[%i], %sum
}

// CHECK: %[[TILE:tile.[0-9]+]] = getelementptr i8, ptr %.pool, i64 0
// CHECK: getelementptr inbounds float, ptr %[[TILE]]
// CHECK-NEXT: store <32 x float>
// CHECK: getelementptr inbounds float, ptr %[[TILE]]
// CHECK-NEXT: load <32 x float>
// CHECK-NEXT: shufflevector {{.*}} <i32 31, i32 30,
// CHECK: atomicrmw fadd {{.*}} monotonic
// CHECK-LABEL: define void @pumice_reverse(
kernel.func @reverse(%a: !floats) block [32, 1, 1] {
  %tile = kernel.shared : !kernel.array<32xf32, shared>
  %t = kernel.thread_idx x : i64
  %x = kernel.load %a[%t] : f32
  kernel.store %tile[%t], %x
  kernel.barrier
  %last = arith.constant 31 : i64
  %mirror = arith.subi %last, %t : i64
  %y = kernel.load %tile[%mirror] : f32
  %old = kernel.atomic add %a[%t], %y : f32
}

// CHECK: = mul i64 %int
// CHECK: = add i8 %b
// CHECK: = icmp ult i64 %int
// CHECK: store i8 %twice
// CHECK: call preserve_allcc void @.fault.0(
// CHECK-LABEL: define void @pumice_wrapping(
kernel.func @wrapping(%out: !ints, %small: !bytes, %int: i64 unsigned, %b: i8) block [1, 1, 1] {
  %zero = arith.constant 0 : i64
  %square = arith.muli %int, %int : i64
  kernel.store %out[%zero], %square
  %twice = arith.addi %b, %b : i8
  kernel.store %small[%int], %twice
}
