builtin.module attributes {kernel.version = 1 : i32} {
  kernel.func @weigh(%body0: f32 named "body__0", %body1: i16 named "body__1", %body2: i16 named "body__2", %out: !kernel.array<?xf64, global>, %turn0: f64 named "turn__0", %turn1: f64 named "turn__1") over ["size(0)"] {
    %0 = arith.sitofp %body1 : i16 to f32
    %1 = arith.mulf %body0, %0 : f32
    %2 = arith.sitofp %body2 : i16 to f32
    %3 = arith.addf %1, %2 : f32
    %4 = arith.extf %3 : f32 to f64
    %5 = arith.constant 0 : i64
    kernel.store %out[%5], %4
    %6 = arith.subf %turn0, %turn1 : f64
    %7 = arith.constant 1 : i64
    kernel.store %out[%7], %6
  }
}
