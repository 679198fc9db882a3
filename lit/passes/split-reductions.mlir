// RUN: pumice-opt %s -p split-reductions | filecheck %s
// RUN: pumice-opt %s -p 'split-reductions{lanes=true}' | filecheck %s --check-prefix=LANES

!matrix = !array.of<f32 [i, j]>
!column = !array.of<f32 [i]>
!row = !array.of<f32 [j]>
!one = !array.of<f32 []>

// CHECK-LABEL: @as_many_rounds_as_it_takes(
array.func @as_many_rounds_as_it_takes(%x: !row) {
  // CHECK: along [j] most 1073741824 count 1 width 4 into piece by 32768 : !array.of<f32 [piece]>
  // CHECK: along [piece] most 32768 count 1 width 1 into piece1 by 4096 : !array.of<f32 [piece1]>
  // CHECK: %total = array.reduce({{.*}}) along [piece1] most 8 count 1 width 1 : !array.of<f32 []>
  %total = array.reduce(%x) along [j] most 1073741824 count 1 width 4 : !one {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    array.yield %c : f32
  }
}

// CHECK-LABEL: @columns_have_their_pieces_first(
// LANES-LABEL: @columns_have_their_pieces_first(
array.func @columns_have_their_pieces_first(%x: !matrix) {
  // CHECK: width 0 into piece by 128 : !array.of<f32 [piece, j]>
  // LANES: width 0 into piece by 16 : !array.of<f32 [piece, j]>
  %total = array.reduce(%x) along [i] most 4096 count 256 width 0 : !row {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    array.yield %c : f32
  }
}

// CHECK-LABEL: @many_rows_stay_whole(
array.func @many_rows_stay_whole(%x: !matrix) {
  // CHECK-NOT: into
  %total = array.reduce(%x) along [j] most 131072 count 256 width 4 : !column {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    array.yield %c : f32
  }
}

// CHECK-LABEL: @the_last_axis_goes_first(
array.func @the_last_axis_goes_first(%x: !array.of<f32 [i, j, k]>) {
  // CHECK: array.reduce(%x) along [k] most 2048 {{.*}} from [-0.{{0*}}e+00 : f32] : !array.of<f32 [j, i]>
  // CHECK: %total = array.reduce({{.*}}) along [i] most 128 count 16 width 1 from
  %total = array.reduce(%x) along [i, k] most 131072 count 16 width 1024 from [-0.0 : f32] : !row {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    array.yield %c : f32
  }
}
