// RUN: pumice-opt %s -p merge-accesses | filecheck %s
// RUN: pumice-opt %s -p 'merge-accesses{in_shared=true}' | filecheck %s --check-prefix=SHARED

!floats = !kernel.array<?xf32, global>

// CHECK-LABEL: @neighbours(
kernel.func @neighbours(%a: !floats, %c: !floats) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  // CHECK: %[[X:\w+]], %[[Y:\w+]] = low.read %a[{{%\w+}}] : 2 x f32
  // CHECK-NEXT: low.write %c[%zero], %[[Y]], %[[X]]
  // CHECK-NEXT: }
  %x = low.read %a[%zero] : f32
  %y = low.read %a[%one] : f32
  low.write %c[%one], %x
  low.write %c[%zero], %y
}

// `c` may be `a`, one element on.
// CHECK-LABEL: @nothing_moves_past_a_possible_overlap(
kernel.func @nothing_moves_past_a_possible_overlap(%a: !floats, %c: !floats) lacks ["apart(a, c)"] {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  // CHECK: low.read %a[%zero] : f32
  // CHECK-NEXT: low.write %c[%zero], %x
  // CHECK-NEXT: low.read %a[%one] : f32
  // CHECK-NEXT: low.write %c[%one], %y
  %x = low.read %a[%zero] : f32
  low.write %c[%zero], %x
  %y = low.read %a[%one] : f32
  low.write %c[%one], %y
}

// CHECK-LABEL: @barrier_ends_a_run(
kernel.func @barrier_ends_a_run(%a: !floats) block [32, 1, 1] {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  // CHECK: low.read %a[%zero] : f32
  // CHECK-NEXT: kernel.barrier
  // CHECK-NEXT: low.read %a[%one] : f32
  %x = low.read %a[%zero] : f32
  kernel.barrier
  %y = low.read %a[%one] : f32
}

// CHECK-LABEL: @unaligned_array(
kernel.func @unaligned_array(%a: !floats) lacks ["address(a) % 8 == 0"] {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  // CHECK: low.read %a[%zero] : f32
  // CHECK-NEXT: low.read %a[%one] : f32
  %x = low.read %a[%zero] : f32
  %y = low.read %a[%one] : f32
}

// CHECK-LABEL: @gap_is_not_written(
kernel.func @gap_is_not_written(%c: !floats, %x: f32) {
  %zero = arith.constant 0 : i32
  %two = arith.constant 2 : i32
  // CHECK: low.write %c[%zero], %x{{$}}
  // CHECK-NEXT: low.write %c[%two], %x{{$}}
  low.write %c[%zero], %x
  low.write %c[%two], %x
}

// CHECK-LABEL: @unwritten_argument_is_read_past_a_store(
kernel.func @unwritten_argument_is_read_past_a_store(%a: !floats, %c: !floats) {
  // CHECK-NEXT: requires ["apart(a, c)"
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  // CHECK: %x, %y = low.read %a[{{%\w+}}] : 2 x f32
  // CHECK-NEXT: low.write %c[%zero], %x, %y
  %x = low.read %a[%zero] : f32
  low.write %c[%zero], %x
  %y = low.read %a[%one] : f32
  low.write %c[%one], %y
}

// CHECK-LABEL: @three_are_read_with_their_padding(
kernel.func @three_are_read_with_their_padding(%a: !floats, %i: i32) {
  %one = arith.constant 1 : i32
  %pitch = arith.constant 4 : i32
  %first = arith.muli %i, %pitch overflow<nsw> : i32
  %second = arith.addi %first, %one overflow<nsw> : i32
  %third = arith.addi %second, %one overflow<nsw> : i32
  // CHECK: %x, %y, %z, %{{\w+}} = low.read %a[{{%\w+}}] : 4 x f32
  // CHECK-NEXT: }
  %x = low.read %a[%first] : f32
  %y = low.read %a[%second] : f32
  %z = low.read %a[%third] : f32
}

// CHECK-LABEL: @last_padding_may_be_missing(
kernel.func @last_padding_may_be_missing(%a: !floats, %i: i32) lacks ["span(a) % 4 == 0"] {
  %one = arith.constant 1 : i32
  %pitch = arith.constant 4 : i32
  %first = arith.muli %i, %pitch overflow<nsw> : i32
  %second = arith.addi %first, %one overflow<nsw> : i32
  %third = arith.addi %second, %one overflow<nsw> : i32
  // CHECK-NOT: 4 x f32
  %x = low.read %a[%first] : f32
  %y = low.read %a[%second] : f32
  %z = low.read %a[%third] : f32
}

// CHECK-LABEL: @three_with_no_padding(
kernel.func @three_with_no_padding(%a: !floats, %i: i32) {
  %one = arith.constant 1 : i32
  %pitch = arith.constant 3 : i32
  %first = arith.muli %i, %pitch overflow<nsw> : i32
  %second = arith.addi %first, %one overflow<nsw> : i32
  %third = arith.addi %second, %one overflow<nsw> : i32
  // CHECK-NOT: 4 x f32
  %x = low.read %a[%first] : f32
  %y = low.read %a[%second] : f32
  %z = low.read %a[%third] : f32
}

// CHECK-LABEL: @shared_array(
// CHECK-NOT: 2 x f32
// SHARED-LABEL: @shared_array(
kernel.func @shared_array() block [32, 1, 1] {
  %tile = kernel.shared : !kernel.array<8xf32, shared>
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  // SHARED: %x, %y = low.read %tile[{{%\w+}}] : 2 x f32
  %x = low.read %tile[%zero] : f32
  %y = low.read %tile[%one] : f32
  // These two are not aligned.
  // SHARED-NEXT: low.write %tile[%one], %x{{$}}
  // SHARED-NEXT: low.write %tile[%two], %y{{$}}
  low.write %tile[%one], %x
  low.write %tile[%two], %y
}

// Three floats are read with their padding, but not where neighbouring threads read the same ones.
// CHECK-LABEL: @padding(
kernel.func @padding(%starts: !kernel.array<?xi32, global>, %a: !floats, %c: !floats, %p: f32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %two = arith.constant 2 : i32
  %four = arith.constant 4 : i32
  %stop = arith.constant 1000 : i32
  // CHECK: low.read %a[{{%\w+}}] : 4 x f32
  %u = low.read %a[%zero] : f32
  %v = low.read %a[%one] : f32
  %w = low.read %a[%two] : f32
  %cell = arith.fptosi %p : f32 to i32
  %start = low.read %starts[%cell] : i32
  // CHECK: scf.for
  // CHECK: low.read %a[{{%\w+}}] : 2 x f32
  // CHECK: %z = low.read %a[%third] : f32
  scf.for %k = %start to %stop step %one : i32 {
    %first = arith.muli %k, %four overflow<nsw> : i32
    %second = arith.addi %first, %one overflow<nsw> : i32
    %third = arith.addi %first, %two overflow<nsw> : i32
    %x = low.read %a[%first] : f32
    %y = low.read %a[%second] : f32
    %z = low.read %a[%third] : f32
    low.write %c[%first], %x, %y, %z, %u
  }
}
