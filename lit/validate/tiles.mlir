// RUN: pumice-opt %s -p validate

!floats = !kernel.array<?x?xf32, global>
!wide = !tile.tile<8x16xf32>

kernel.func @by_tiles(%a: !floats, %i: i64, %fill: f32) tiles [0, 0] {
  %x = tile.load(%a, %i, %i, %fill) : !wide
  // expected-error@below {{the shapes (8, 16) and (8, 16) do not match}}
  %y = tile.dot(%x, %x) : !wide
  // expected-error@below {{an axis lacks an i64}}
  tile.store(%a, %i, %x)
  // expected-error@below {{`pm.thread_idx` has no meaning under `tiles`}}
  %t = kernel.thread_idx x : i64
}

kernel.func @by_size(%a: !floats, %i: i64, %fill: f32) over ["size(0)"] {
  // expected-error@below {{a tile needs a block that runs as one}}
  %x = tile.load(%a, %i, %i, %fill) : !wide
}
