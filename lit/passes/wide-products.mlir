// RUN: pumice-opt %s -p 'choose-layouts{cores=wgmma}' | filecheck %s --check-prefix LAYOUT
// RUN: pumice-opt %s -p 'choose-layouts{cores=wgmma},pipeline-loads,specialize-warps{tma=true},plan-shared,lower-tiles{tma=true tall_float64=true}' | filecheck %s
// RUN: pumice-opt %s -p 'choose-layouts{cores=mma},plan-shared,lower-tiles' | filecheck %s --check-prefix AMPERE

!doubles = !kernel.array<?x?xf64, global>
!floats = !kernel.array<?x?xf32, global>

// LAYOUT-LABEL: @float64(
// LAYOUT: {by = "mma"} : !tile.tile<16x16xf64, "c0 r3 c2 / c3 c1 r2 r1 r0">
// CHECK-LABEL: @float64(
// CHECK-SAME: block [64, 1, 1]
// CHECK: cp.async.bulk.tensor.2d
// CHECK: ld.shared.b64
// CHECK: mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64
// CHECK: fence.proxy.async
// CHECK-NOT: fence.proxy.async
// CHECK-COUNT-2: mbarrier.arrive.shared
// AMPERE-LABEL: @float64(
// AMPERE: mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64
kernel.func @float64(%c: !doubles, %a: !doubles, %b: !doubles) tiles [1, 0] {
  %0 = arith.constant 0 : i64
  %fill = arith.constant 0.0 : f64
  %x = tile.load(%a, %0, %0, %fill) : !tile.tile<16x16xf64>
  %y = tile.load(%b, %0, %0, %fill) : !tile.tile<16x16xf64>
  %product = tile.dot(%x, %y) : !tile.tile<16x16xf64>
  tile.store(%c, %0, %0, %product)
}

// LAYOUT-LABEL: @float32(
// LAYOUT: {by = "swizzled-fma"} : !tile.tile<32x32xf32, "c0 c1 r3 r4 / r0 c2 c3 c4 r1 r2">
// CHECK-LABEL: @float32(
// CHECK: cp.async.bulk.tensor.2d
// CHECK-NOT: mma.sync
// CHECK-COUNT-2: ld.shared.v4.b32
// CHECK: arith.mulf
kernel.func @float32(%c: !floats, %a: !floats, %b: !floats) tiles [2, 0] {
  %0 = arith.constant 0 : i64
  %fill = arith.constant 0.0 : f32
  %x = tile.load(%a, %0, %0, %fill) : !tile.tile<32x32xf32>
  %y = tile.load(%b, %0, %0, %fill) : !tile.tile<32x32xf32>
  %product = tile.dot(%x, %y) : !tile.tile<32x32xf32>
  tile.store(%c, %0, %0, %product)
}
