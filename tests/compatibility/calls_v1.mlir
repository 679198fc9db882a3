builtin.module attributes {kernel.version = 1 : i32} {
  kernel.func @share(%total: i64, %count: i64) -> (i64, i64) {
    %zero = arith.constant 0 : i64
    %has_any = arith.cmpi sgt, %count, %zero : i64
    kernel.assert %has_any, "cannot share {} among {}"(%total, %count)
    %each = kernel.floordiv %total, %count : i64
    %rest = kernel.mod %total, %count : i64
    kernel.return %each, %rest : i64, i64
  }
  kernel.func @largest_share(%out: !kernel.array<?xi64, global>, %counts: !kernel.array<?xi64, global, readonly>) {
    %i = kernel.global_id 0 : i64
    %count = kernel.load %counts[%i] : i64
    %total = arith.constant 100 : i64
    %each, %rest = kernel.call @share(%total, %count) : (i64, i64) -> (i64, i64)
    %most = arith.addi %each, %rest : i64
    kernel.store %out[%i], %most
  }
}
