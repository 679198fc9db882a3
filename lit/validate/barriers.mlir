// RUN: pumice-opt %s -p validate --split-input-file

kernel.func @a_warp_may_wait_by_itself() block [64, 1, 1] {
  %t = kernel.thread_idx x : i64
  %size = arith.constant 32 : i64
  %half = arith.constant 16 : i64
  %is_first = arith.cmpi slt, %t, %size : i64
  scf.if %is_first {
    kernel.warp_barrier
  }
  %is_low = arith.cmpi slt, %t, %half : i64
  scf.if %is_low {
    kernel.warp_barrier // expected-error {{not reached by every thread of the warp}}
  }
}

// -----

kernel.func @the_grid_must_agree(%flags: !kernel.array<?xi1, global>) block [64, 1, 1] {
  %zero = arith.constant 0 : i64
  %b = kernel.block_idx x : i64
  %common = kernel.load %flags[%zero] : i1
  scf.if %common {
    kernel.grid_barrier
  }
  %own = kernel.load %flags[%b] : i1
  scf.if %own {
    kernel.barrier
    kernel.grid_barrier // expected-error {{not reached by every thread of the grid}}
  }
}
