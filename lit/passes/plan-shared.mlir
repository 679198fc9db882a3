// RUN: pumice-opt %s -p 'choose-layouts{cores=wgmma},pipeline-loads,plan-shared{max_bytes=10000}' | filecheck %s

!in = !kernel.array<?x?xbf16, global>
!out = !kernel.array<?x?xf32, global>
!left = !tile.tile<64x16xbf16>
!right = !tile.tile<16x32xbf16>
!sums = !tile.tile<64x32xf32>

// CHECK-LABEL: @rings_get_shallower(
kernel.func @rings_get_shallower(%c: !out, %a: !in, %b: !in, %n: i64) tiles [0, 0] {
  // CHECK: staging.ring() {depth = 2, at = 0} : !tile.tile<16x32
  // CHECK-NEXT: staging.ring() {depth = 2, at = 3072} : !tile.tile<64x16
  %0 = arith.constant 0 : i64
  %16 = arith.constant 16 : i64
  %fill = arith.constant 0.0 : bf16
  %none = arith.constant 0.0 : f32
  %start = tile.load(%c, %0, %0, %none) : !sums
  %total = scf.for %k = %0 to %n step %16 iter_args(%so_far = %start) -> (!sums) : i64 {
    %x = tile.load(%a, %0, %k, %fill) : !left
    %y = tile.load(%b, %k, %0, %fill) : !right
    %next = tile.dot(%x, %y, %so_far) : !sums
    scf.yield %next : !sums
  }
  tile.store(%c, %0, %0, %total)
}

// CHECK-LABEL: @columns_less_their_sums(
kernel.func @columns_less_their_sums(%c: !out, %i: i64, %none: f32) tiles [2, 0] {
  // CHECK: tile.reduce(%x) {axis = 0, at = 0}
  %x = tile.load(%c, %i, %i, %none) : !sums
  %sums = tile.reduce(%x) {axis = 0} : !tile.tile<1x32xf32> {
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    tile.yield(%r)
  }
  %less = tile.map(%x, %sums) : !sums {
  ^bb0(%p: f32, %q: f32):
    %r = arith.subf %p, %q : f32
    tile.yield(%r)
  }
  tile.store(%c, %i, %i, %less)
}
