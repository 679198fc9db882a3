builtin.module attributes {kernel.version = 1 : i32} {
  kernel.func @pick(%out: !kernel.array<?xi64, global>, %a: !kernel.array<?x?xi64, global, readonly>, %n: i64) {
    %i = kernel.global_id 0 : i64
    %row = kernel.view %a[%i, :] {checked}
    %part = kernel.view %row[-2:%n:-2]
    %start, %step = kernel.placement %part, 1
    %length = kernel.extent %part, 0
    %again = kernel.view %a[%i, span(%start, %step, %length)]
    %x = kernel.load %again[%i] : i64
    kernel.store %out[%i], %x
  }
}
