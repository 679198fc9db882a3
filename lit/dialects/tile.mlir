// RUN: pumice-opt %s -p validate | pumice-opt | filecheck %s

!row = !tile.tile<1x16xf32>

// CHECK: kernel.func @f(%a: !kernel.array<?x?xf32, global>, %i: i64, %fill: f32) tiles [4, 2] {
kernel.func @f(%a: !kernel.array<?x?xf32, global>, %i: i64, %fill: f32) tiles [4, 2] {
  // CHECK-NEXT: %x = tile.load(%a, %i, %i, %fill) : !tile.tile<1x16xf32>
  %x = tile.load(%a, %i, %i, %fill) : !row
  // CHECK-NEXT: %turned = tile.transpose(%x) : !tile.tile<16x1xf32>
  %turned = tile.transpose(%x) : !tile.tile<16x1xf32>
  // CHECK-NEXT: %square = tile.dot(%x, %turned) {tf32 = 1} : !tile.tile<1x1xf32>
  %square = tile.dot(%x, %turned) {tf32 = 1} : !tile.tile<1x1xf32>
  // CHECK-NEXT: %number = tile.item(%square) : f32
  %number = tile.item(%square) : f32
  // CHECK-NEXT: %counting = tile.arange() : !tile.tile<1x16xi64>
  %counting = tile.arange() : !tile.tile<1x16xi64>
  // CHECK-NEXT: %same = tile.map() : !tile.tile<1x16xf32> {
  // CHECK-NEXT: tile.yield(%number)
  %same = tile.map() : !row {
    tile.yield(%number)
  }
  // CHECK: tile.store(%a, %i, %i, %same)
  tile.store(%a, %i, %i, %same)
}
