// RUN: pumice-opt %s -p 'choose-layouts{cores=wgmma},pipeline-loads' | filecheck %s

!in = !kernel.array<?x?xbf16, global>
!out = !kernel.array<?x?xf32, global>
!left = !tile.tile<64x16xbf16>
!right = !tile.tile<16x32xbf16>
!sums = !tile.tile<64x32xf32>

// CHECK-LABEL: @ahead(
kernel.func @ahead(%c: !out, %a: !in, %b: !in, %n: i64) tiles [0, 3] {
  // CHECK: apart(a, c)
  // CHECK-COUNT-2: staging.ring() {depth = 3}
  %0 = arith.constant 0 : i64
  %16 = arith.constant 16 : i64
  %fill = arith.constant 0.0 : bf16
  %none = arith.constant 0.0 : f32
  %start = tile.load(%c, %0, %0, %none) : !sums
  %total = scf.for %k = %0 to %n step %16 iter_args(%so_far = %start) -> (!sums) : i64 {
    // CHECK: staging.send(%[[RING:\w+]], %a, %{{\w+}}, %k) {along = 1, across = 0}
    // CHECK-NEXT: staging.send
    // CHECK-NEXT: %[[X:\w+]] = staging.receive(%[[RING]])
    // CHECK: tile.dot(%[[X]],
    // CHECK: staging.release(%[[X]])
    %x = tile.load(%a, %0, %k, %fill) : !left
    %y = tile.load(%b, %k, %0, %fill) : !right
    %next = tile.dot(%x, %y, %so_far) : !sums
    scf.yield %next : !sums
  }
  tile.store(%c, %0, %0, %total)
}

// CHECK-LABEL: @the_engine_fills_only_with_zero(
kernel.func @the_engine_fills_only_with_zero(%c: !out, %a: !in, %b: !in, %n: i64) tiles [0, 0] {
  // CHECK-NOT: staging.ring
  // CHECK: staging.put
  %0 = arith.constant 0 : i64
  %16 = arith.constant 16 : i64
  %fill = arith.constant 1.0 : bf16
  %none = arith.constant 0.0 : f32
  %start = tile.load(%c, %0, %0, %none) : !sums
  %total = scf.for %k = %0 to %n step %16 iter_args(%so_far = %start) -> (!sums) : i64 {
    %x = tile.load(%a, %0, %k, %fill) : !left
    %y = tile.load(%b, %k, %0, %fill) : !right
    %next = tile.dot(%x, %y, %so_far) : !sums
    scf.yield %next : !sums
  }
  tile.store(%c, %0, %0, %total)
}
