builtin.module attributes {kernel.version = 1 : i32} {
  kernel.func @tally(%totals: !kernel.array<?xf32, global>, %items: !kernel.array<?x!kernel.record<8, weight: f32 at 0, place: 2xi16 at 4>, global, readonly>, %scale: f32, %limit: i8 unsigned) block [8, 1, 1] {
    %TABLE = kernel.constant "03000000010000000400000001000000" : !kernel.array<4xi32, constant>
    %i = kernel.global_id 0 : i64
    %t = kernel.thread_idx x : i64
    %seen = kernel.shared : !kernel.array<8xf32, shared>
    %own = kernel.local : !kernel.array<2xi64, local>
    %item_weight = kernel.load %items[%i] field "weight" : f32
    %0 = arith.constant 0 : i64
    %item_place_x = kernel.load %items[%i, %0] field "place" : i16
    %1 = arith.constant 1 : i64
    %item_place_y = kernel.load %items[%i, %1] field "place" : i16
    %2 = arith.constant 0 : i64
    %3 = arith.constant 2 : i64
    %4 = arith.constant 1 : i64
    scf.for %k = %2 to %3 step %4 : i64 {
      %5 = arith.constant 2 : i64
      %6 = arith.cmpi ult, %k, %5 : i64
      kernel.assert %6, "index {} is out of range for a vector of 2"(%k) {index}
      %7 = arith.constant 0 : i64
      %8 = arith.cmpi eq, %k, %7 : i64
      %9 = arith.constant 0 : i16
      %10 = arith.select %8, %item_place_x, %9 : i16
      %11 = arith.constant 1 : i64
      %12 = arith.cmpi eq, %k, %11 : i64
      %13 = arith.select %12, %item_place_y, %10 : i16
      %14 = arith.constant 3 : i16
      %15 = kernel.floordiv %13, %14 : i16
      %16 = arith.addi %i, %k : i64
      %17 = arith.constant 4 : i64
      %18 = kernel.mod %16, %17 : i64
      %19 = kernel.load %TABLE[%18] : i32
      %20 = arith.constant 2 : i32
      %21 = arith.constant 0 : i32
      %22 = arith.cmpi sge, %20, %21 : i32
      %23 = arith.extsi %20 : i32 to i64
      kernel.assert %22, "an integer cannot be raised to the negative power {}"(%23)
      %24 = kernel.power %19, %20 : i32
      %25 = arith.extsi %15 : i16 to i32
      %26 = arith.addi %25, %24 : i32
      %27 = arith.extsi %26 : i32 to i64
      kernel.store %own[%k], %27
    }
    %28 = arith.constant 0 : i64
    %steps = scf.while (%steps_1 = %28) : (i64) -> i64 {
      %29 = arith.constant 0 : i64
      %30 = kernel.load %own[%29] : i64
      %31 = arith.extui %limit : i8 to i64
      %32 = arith.cmpi sgt, %30, %31 : i64
      %33 = scf.if %32 -> (i1) {
        %34 = arith.constant 5 : i64
        %35 = arith.cmpi slt, %steps_1, %34 : i64
        scf.yield %35 : i1
      } else {
        %36 = arith.constant false
        scf.yield %36 : i1
      }
      scf.condition(%33) %steps_1 : i64
    } do {
    ^bb0(%steps_2: i64):
      %37 = arith.constant 0 : i64
      %38 = kernel.load %own[%37] : i64
      %39 = arith.constant 2 : i64
      %40 = arith.subi %38, %39 : i64
      %41 = arith.constant 0 : i64
      kernel.store %own[%41], %40
      %42 = arith.constant 1 : i64
      %steps_3 = arith.addi %steps_2, %42 : i64
      scf.yield %steps_3 : i64
    }
    %43 = arith.constant 0.000000e+00 : f32
    %44 = arith.cmpf oge, %item_weight, %43 : f32
    scf.if %44 {
    } else {
      %45 = arith.bitcast %item_weight : f32 to i32
      %46 = arith.extui %45 : i32 to i64
      %47 = arith.constant false
      kernel.assert %47, "assertion failed: item {} weighs {}"(%i, %46) as ["int", "numpy.float32"]
    }
    %48 = math.sqrt %item_weight : f32
    %49 = arith.mulf %48, %scale : f32
    %50 = arith.sitofp %steps : i64 to bf16
    %51 = arith.extf %50 : bf16 to f32
    %52 = arith.addf %49, %51 : f32
    kernel.store %seen[%t], %52
    kernel.barrier
    %53 = arith.constant 7 : i64
    %54 = arith.subi %53, %t : i64
    %55 = kernel.load %seen[%54] : f32
    %56 = arith.constant 1 : i64
    %57 = kernel.load %own[%56] : i64
    %58 = arith.sitofp %57 : i64 to f32
    %59 = arith.mulf %55, %58 : f32
    %total = kernel.reduce %59 : f32 {
    ^bb0(%60: f32, %61: f32):
      %62 = arith.addf %60, %61 : f32
      kernel.yield %62 : f32
    }
    %63 = arith.constant 0 : i64
    %64 = arith.cmpi eq, %t, %63 : i64
    scf.if %64 {
      %65 = kernel.block_idx x : i64
      %66 = kernel.extent %totals, 0
      %67 = kernel.mod %65, %66 : i64
      %68 = kernel.atomic add %totals[%67], %total : f32
    }
  }
}
