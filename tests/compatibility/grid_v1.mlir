builtin.module attributes {kernel.version = 1 : i32} {
  kernel.func @mirror(%out: !kernel.array<?xi64, global>, %spare: !kernel.array<?xi64, global>, %x: !kernel.array<?xi64, global>) {
    %apart = kernel.disjoint %out, %x : !kernel.array<?xi64, global>, !kernel.array<?xi64, global>
    kernel.assert %apart, "`out` overlaps `x`"
    %i = kernel.nth_id 0 of 1
    %n = kernel.extent %x, 0
    %space = "kernel.index_space"(%n) : (i64) -> !kernel.array<?x3xf32, local>
    %rest = kernel.view %space[2:, :]
    %start, %step = kernel.placement %rest, 0
    %own = kernel.load %x[%i] : i64
    %more = arith.addi %own, %start : i64
    kernel.store %spare[%i], %more
    kernel.grid_barrier
    %last = arith.constant 3 : i64
    %j = arith.subi %last, %i : i64
    %other = kernel.load %spare[%j] : i64
    kernel.store %out[%i], %other
  }
}
