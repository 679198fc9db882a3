builtin.module attributes {kernel.version = 1 : i32} {
  kernel.func @together(%out: !kernel.array<?xf32, global>, %x: !kernel.array<?xf32, global>) block [32, 1, 1] cluster [2, 1, 1] {
    %room = kernel.dynamic_shared : !kernel.array<?xf32, shared>
    %t = kernel.thread_idx x : i64
    %height = kernel.block_dim y : i64
    %0 = kernel.block_idx x : i64
    %1 = arith.constant 32 : i64
    %2 = arith.muli %0, %1 : i64
    %3 = arith.addi %2, %t : i64
    %4 = kernel.load %x[%3] : f32
    %5 = kernel.grid_dim x : i64
    %6 = arith.sitofp %5 : i64 to f32
    %7 = arith.addf %4, %6 : f32
    %8 = kernel.global_size 0 : i64
    %9 = arith.sitofp %8 : i64 to f32
    %10 = arith.addf %7, %9 : f32
    kernel.store %room[%t], %10
    kernel.cluster_barrier
    %11 = kernel.cluster_rank
    %12 = kernel.cluster_size
    %13 = kernel.mod %11, %12 : i64
    %14 = kernel.cluster_size
    %15 = arith.cmpi ult, %13, %14 : i64
    kernel.assert %15, "there is no rank {} in a cluster of {}"(%13, %14) {index}
    %16 = arith.constant 0 : i64
    %17 = arith.select %15, %13, %16 : i64
    %18 = kernel.cluster_array %room, %17 : !kernel.array<?xf32, shared>
    %19 = arith.constant -1 : i64
    %20 = arith.select %15, %t, %19 : i64
    %v = kernel.load %18[%20] : f32
    kernel.fence "device"
    %21 = kernel.lane
    %22 = kernel.lane
    %23 = arith.xori %22, %21 : i64
    %24 = kernel.shuffle %v, %23 : f32
    %25 = kernel.warp_reduce %v : f32 {
    ^bb0(%26: f32, %27: f32):
      %28 = arith.addf %26, %27 : f32
      kernel.yield %28 : f32
    }
    %29 = arith.addf %24, %25 : f32
    %30 = arith.constant 0.000000e+00 : f32
    %31 = arith.cmpf ogt, %v, %30 : f32
    %32 = kernel.ballot %31
    %33 = math.ctpop %32 : i64
    %34 = arith.sitofp %33 : i64 to f32
    %35 = arith.addf %29, %34 : f32
    %v_1 = arith.addf %v, %35 : f32
    %36 = kernel.scan %v_1 : f32 {
    ^bb0(%37: f32, %38: f32):
      %39 = arith.addf %37, %38 : f32
      kernel.yield %39 : f32
    }
    %40 = kernel.reduce %v_1 : f32 {
    ^bb0(%41: f32, %42: f32):
      %43 = arith.cmpf ogt, %41, %42 : f32
      %44 = arith.cmpf uno, %41, %41 : f32
      %45 = arith.ori %43, %44 : i1
      %46 = arith.select %45, %41, %42 : f32
      kernel.yield %46 : f32
    }
    %47 = arith.addf %36, %40 : f32
    %48 = kernel.broadcast %v_1 : f32
    %49 = arith.cmpf oeq, %48, %v_1 : f32
    %50 = arith.cmpf une, %48, %48 : f32
    %51 = arith.cmpf une, %v_1, %v_1 : f32
    %52 = arith.andi %50, %51 : i1
    %53 = arith.ori %49, %52 : i1
    kernel.assert %53, "the threads of this block do not agree on this value" {index}
    %54 = arith.addf %47, %48 : f32
    %v_2 = arith.addf %v_1, %54 : f32
    %55 = kernel.to_int %v_2 : f32 to i64
    %56 = arith.constant 1 : i64
    %57 = arith.addi %t, %56 : i64
    %58 = arith.constant 0 : i64
    %59 = arith.cmpi ne, %57, %58 : i64
    kernel.assert %59, "the step of a range must not be zero"
    %60 = kernel.trip_count %t, %55, %57
    %61 = arith.constant 0 : i64
    %62 = arith.constant 1 : i64
    %v_3 = scf.for %63 = %61 to %60 step %62 iter_args(%v_4 = %v_2) -> (f32) : i64 {
      %64 = arith.muli %63, %57 : i64
      %k = arith.addi %t, %64 : i64
      %65 = kernel.libm "tgamma"(%v_4) : f32
      %66 = arith.constant 0 : i64
      %67 = arith.cmpi sge, %t, %66 : i64
      kernel.assert %67, "an integer cannot be raised to the negative power {}"(%t)
      %68 = kernel.power %k, %t : i64
      %69 = arith.sitofp %68 : i64 to f32
      %70 = arith.addf %65, %69 : f32
      %v_5 = arith.addf %v_4, %70 : f32
      scf.yield %v_5 : f32
    }
    %71 = arith.bitcast %v_3 : f32 to i32
    %72 = arith.extui %71 : i32 to i64
    kernel.print "v is {!s}\0A"(%72) as ["numpy.float32"]
    %73 = arith.constant 0 : i64
    %74 = kernel.atomic max %out[%73], %v_3 : f32
  }
}
