// RUN: pumice-opt %s -p fuse-dots | filecheck %s

!in = !kernel.array<?x?xbf16, global>
!out = !kernel.array<?x?xf32, global>
!left = !tile.tile<64x16xbf16>
!right = !tile.tile<16x32xbf16>
!sums = !tile.tile<64x32xf32>

// CHECK-LABEL: @joined(
kernel.func @joined(%c: !out, %a: !kernel.array<?x?xbf16, global>, %i: i64, %fill: bf16, %none: f32) tiles [0, 0] {
  %start = tile.load(%c, %i, %i, %none) : !sums
  %x = tile.load(%a, %i, %i, %fill) : !tile.tile<64x32xbf16>
  %y = tile.load(%a, %i, %i, %fill) : !tile.tile<32x32xbf16>
  // CHECK: tile.dot(%x, %y, %start)
  // CHECK-NEXT: tile.store
  %product = tile.dot(%x, %y) : !sums
  %sum = tile.map(%start, %product) : !sums {
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    tile.yield(%r)
  }
  tile.store(%c, %i, %i, %sum)
}

// CHECK-LABEL: @fp8_is_added_in_float32(
kernel.func @fp8_is_added_in_float32(%c: !out, %a: !kernel.array<?x?xf8E4M3FN, global>, %i: i64, %fill: f8E4M3FN, %none: f32) tiles [0, 0] {
  %start = tile.load(%c, %i, %i, %none) : !sums
  %x = tile.load(%a, %i, %i, %fill) : !tile.tile<64x32xf8E4M3FN>
  %y = tile.load(%a, %i, %i, %fill) : !tile.tile<32x32xf8E4M3FN>
  // CHECK: tile.dot(%x, %y) :
  // CHECK-NEXT: tile.map
  %product = tile.dot(%x, %y) : !sums
  %sum = tile.map(%start, %product) : !sums {
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    tile.yield(%r)
  }
  tile.store(%c, %i, %i, %sum)
}
