// RUN: pumice-opt %s -p join-runs | filecheck %s

!floats = !kernel.array<?xf32, global>

// CHECK-LABEL: @each_lane_reads_its_row(
// CHECK: %x0, %x1, %x2, %x3 = low.read %a[%{{\w+}}] {low.unaligned} : 4 x f32
// CHECK-NOT: low.read
kernel.func @each_lane_reads_its_row(%a: !floats, %c: !floats, %pitch: i64, %x: f32) lanes 4 block [4, 1, 1] grid ["1", "1", "1"] {
  %t = kernel.thread_idx x : i64
  %one = arith.constant 1 : i64
  %start = arith.muli %t, %pitch : i64
  %second = arith.addi %start, %one : i64
  %third = arith.addi %second, %one : i64
  %fourth = arith.addi %third, %one : i64
  %x0 = low.read %a[%start] : f32
  %x1 = low.read %a[%second] : f32
  %x2 = low.read %a[%third] : f32
  %x3 = low.read %a[%fourth] : f32
}

// CHECK-LABEL: @each_lane_writes_its_row(
// CHECK: low.write %c[%start], %x, %x, %x, %x {low.unaligned}
// CHECK-NOT: low.write
kernel.func @each_lane_writes_its_row(%a: !floats, %c: !floats, %pitch: i64, %x: f32) lanes 4 block [4, 1, 1] grid ["1", "1", "1"] {
  %t = kernel.thread_idx x : i64
  %one = arith.constant 1 : i64
  %start = arith.muli %t, %pitch : i64
  %second = arith.addi %start, %one : i64
  %third = arith.addi %second, %one : i64
  %fourth = arith.addi %third, %one : i64
  low.write %c[%start], %x
  low.write %c[%second], %x
  low.write %c[%third], %x
  low.write %c[%fourth], %x
}

// CHECK-LABEL: @run_of_three(
// CHECK-NOT: low.unaligned
kernel.func @run_of_three(%a: !floats, %c: !floats, %pitch: i64, %x: f32) lanes 4 block [4, 1, 1] grid ["1", "1", "1"] {
  %t = kernel.thread_idx x : i64
  %one = arith.constant 1 : i64
  %start = arith.muli %t, %pitch : i64
  %second = arith.addi %start, %one : i64
  %third = arith.addi %second, %one : i64
  %x0 = low.read %a[%start] : f32
  %x1 = low.read %a[%second] : f32
  %x2 = low.read %a[%third] : f32
}

// CHECK-LABEL: @store_may_overlap(
// CHECK-NOT: low.unaligned
kernel.func @store_may_overlap(%a: !floats, %c: !floats, %pitch: i64, %x: f32) lanes 4 block [4, 1, 1] grid ["1", "1", "1"] {
  %t = kernel.thread_idx x : i64
  %one = arith.constant 1 : i64
  %start = arith.muli %t, %pitch : i64
  %second = arith.addi %start, %one : i64
  %third = arith.addi %second, %one : i64
  %fourth = arith.addi %third, %one : i64
  %x0 = low.read %a[%start] : f32
  %x1 = low.read %a[%second] : f32
  low.write %c[%start], %x
  %x2 = low.read %a[%third] : f32
  %x3 = low.read %a[%fourth] : f32
}

// CHECK-LABEL: @lanes_are_neighbours_already(
// CHECK-NOT: low.unaligned
kernel.func @lanes_are_neighbours_already(%a: !floats, %c: !floats, %pitch: i64, %x: f32) lanes 4 block [4, 1, 1] grid ["1", "1", "1"] {
  %t = kernel.thread_idx x : i64
  %one = arith.constant 1 : i64
  %start = arith.addi %t, %pitch : i64
  %second = arith.addi %start, %one : i64
  %third = arith.addi %second, %one : i64
  %fourth = arith.addi %third, %one : i64
  %x0 = low.read %a[%start] : f32
  %x1 = low.read %a[%second] : f32
  %x2 = low.read %a[%third] : f32
  %x3 = low.read %a[%fourth] : f32
}

// CHECK-LABEL: @all_lanes_read_the_same(
// CHECK-NOT: low.unaligned
kernel.func @all_lanes_read_the_same(%a: !floats, %c: !floats, %pitch: i64, %x: f32) lanes 4 block [4, 1, 1] grid ["1", "1", "1"] {
  %one = arith.constant 1 : i64
  %start = arith.addi %pitch, %pitch : i64
  %second = arith.addi %start, %one : i64
  %third = arith.addi %second, %one : i64
  %fourth = arith.addi %third, %one : i64
  %x0 = low.read %a[%start] : f32
  %x1 = low.read %a[%second] : f32
  %x2 = low.read %a[%third] : f32
  %x3 = low.read %a[%fourth] : f32
}

// CHECK-LABEL: @no_vectors(
// CHECK-NOT: low.unaligned
kernel.func @no_vectors(%a: !floats, %c: !floats, %pitch: i64, %x: f32) lanes 1 block [4, 1, 1] grid ["1", "1", "1"] {
  %t = kernel.thread_idx x : i64
  %one = arith.constant 1 : i64
  %start = arith.muli %t, %pitch : i64
  %second = arith.addi %start, %one : i64
  %third = arith.addi %second, %one : i64
  %fourth = arith.addi %third, %one : i64
  %x0 = low.read %a[%start] : f32
  %x1 = low.read %a[%second] : f32
  %x2 = low.read %a[%third] : f32
  %x3 = low.read %a[%fourth] : f32
}

// CHECK-LABEL: @rows_of_three_follow_one_another(
// CHECK: %x0, %x1, %x2 = low.read %a[%{{\w+}}] {low.unaligned} : 3 x f32
// CHECK: low.write %c[%start], %x2, %x1, %x0 {low.unaligned}
kernel.func @rows_of_three_follow_one_another(%a: !floats, %c: !floats) lanes 4 block [4, 1, 1] {
  %t = kernel.thread_idx x : i64
  %one = arith.constant 1 : i64
  %three = arith.constant 3 : i64
  %start = arith.muli %t, %three : i64
  %second = arith.addi %start, %one : i64
  %third = arith.addi %second, %one : i64
  %x0 = low.read %a[%start] : f32
  %x1 = low.read %a[%second] : f32
  %x2 = low.read %a[%third] : f32
  low.write %c[%start], %x2
  low.write %c[%second], %x1
  low.write %c[%third], %x0
}
