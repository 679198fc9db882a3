builtin.module attributes {kernel.version = 1 : i32} {
  kernel.func @tiled(%c: !kernel.array<?x?xf32, global>, %a: !kernel.array<?x?xf16, global>) tiles [0, 0] {
    %0 = arith.constant 0 : i64
    %1 = arith.constant 0 : i64
    %2 = arith.constant 0.000000e+00 : f16
    %3 = tile.load(%a, %0, %1, %2) : !tile.tile<16x16xf16>
    %4 = tile.transpose(%3) : !tile.tile<16x16xf16>
    %5 = tile.dot(%3, %4) : !tile.tile<16x16xf32>
    %6 = tile.arange() : !tile.tile<1x16xi64>
    %7 = tile.map(%6) : !tile.tile<1x16xf32> {
    ^bb0(%8: i64):
      %9 = arith.sitofp %8 : i64 to f32
      tile.yield(%9)
    }
    %10 = tile.map(%5, %7) : !tile.tile<16x16xf32> {
    ^bb0(%11: f32, %12: f32):
      %13 = arith.addf %11, %12 : f32
      tile.yield(%13)
    }
    %14 = tile.reduce(%10) {axis = 1} : !tile.tile<16x1xf32> {
    ^bb0(%15: f32, %16: f32):
      %17 = arith.cmpf ogt, %15, %16 : f32
      %18 = arith.cmpf uno, %15, %15 : f32
      %19 = arith.ori %17, %18 : i1
      %20 = arith.select %19, %15, %16 : f32
      tile.yield(%20)
    }
    %21 = tile.map(%10, %14) : !tile.tile<16x16xf32> {
    ^bb0(%22: f32, %23: f32):
      %24 = arith.subf %22, %23 : f32
      tile.yield(%24)
    }
    %25 = tile.reduce(%10) {axis = 0} : !tile.tile<1x16xf32> {
    ^bb0(%26: f32, %27: f32):
      %28 = arith.addf %26, %27 : f32
      tile.yield(%28)
    }
    %29 = tile.reduce(%25) {axis = 1} : !tile.tile<1x1xf32> {
    ^bb0(%30: f32, %31: f32):
      %32 = arith.addf %30, %31 : f32
      tile.yield(%32)
    }
    %33 = tile.item(%29) : f32
    %34 = tile.map(%21) : !tile.tile<16x16xf32> {
    ^bb0(%35: f32):
      %36 = arith.addf %35, %33 : f32
      tile.yield(%36)
    }
    %37 = arith.constant 0 : i64
    %38 = arith.constant 0 : i64
    tile.store(%c, %37, %38, %34)
  }
}
