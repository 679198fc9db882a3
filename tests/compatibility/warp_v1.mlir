builtin.module attributes {kernel.version = 1 : i32} {
  kernel.func @wait() {
    kernel.warp_barrier
  }
}
