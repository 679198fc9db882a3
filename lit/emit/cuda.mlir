// RUN: pumice-opt %s --target cuda | filecheck %s

!floats = !kernel.array<?xf32, global>
!ints = !kernel.array<?xi64, global>
!bytes = !kernel.array<?xi8, global>

// CHECK-LABEL: extern "C" __global__ void __launch_bounds__(256) add_kernel(
// CHECK-NEXT: float* c,
// CHECK-NEXT: const float* __restrict__ a,
// CHECK-NOT: fault
// CHECK: = *(const pm::Pack<float, 4>*)&a[first];
// CHECK: *(pm::Pack<float, 4>*)&c[first] =
// CHECK: } else {
// CHECK: for (int [[I:\w+]] = first; [[I]] < size0;
kernel.func @add(%c: !floats, %a: !floats) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %x = kernel.load %a[%i] : f32
  %sum = arith.addf %x, %x : f32
  kernel.store %c[%i], %sum
}

// CHECK-LABEL: __launch_bounds__(32) reverse_kernel(
// CHECK: __shared__ float tile[32];
// CHECK-NEXT: int t = (int)threadIdx.x;
// CHECK: tile[t] = x;
// CHECK-NEXT: __syncthreads();
// CHECK-NEXT: int mirror = 31 - t;
// CHECK: atomicAdd(&a[t], y);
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

// CHECK-LABEL: wrapping_kernel(
// CHECK: long long int_,
// CHECK: square = (unsigned long long)int_ * (unsigned long long)int_;
// CHECK: twice = (signed char)(b + b);
// CHECK: if ((unsigned long long)int_ <
// CHECK-NEXT: small[(int)int_] = twice;
// CHECK-NEXT: } else {
// CHECK-NEXT: fault_function(device_words.record,
kernel.func @wrapping(%out: !ints, %small: !bytes, %int: i64 unsigned, %b: i8) block [1, 1, 1] {
  %zero = arith.constant 0 : i64
  %square = arith.muli %int, %int : i64
  kernel.store %out[%zero], %square
  %twice = arith.addi %b, %b : i8
  kernel.store %small[%int], %twice
}
