// RUN: pumice-opt %s -p convert-stages | filecheck %s

// CHECK-LABEL: @unused_inputs_are_declared_too(
// CHECK-SAME: spirv.model = "Fragment", spirv.modes = ["OriginUpperLeft", "EarlyFragmentTests"]
kernel.func @unused_inputs_are_declared_too() block [1, 1, 1] attributes {graphics.stage = "fragment", graphics.inputs = [f32, i32], graphics.outputs = [f32]} {
  // CHECK: spirv.interface "Input0" ["Location 0"]
  // CHECK: spirv.interface "Input1" ["Location 1", "Flat"]
  // CHECK: spirv.interface "Output0" ["Location 0"]
  // CHECK: "Load"
  // CHECK: "Store"
  %x = graphics.read "input" [2] : f32
  graphics.write "output" [0], %x : f32
}

// CHECK-LABEL: @a_discard_ends_the_fragment(
// CHECK-SAME: spirv.modes = ["OriginUpperLeft"]
kernel.func @a_discard_ends_the_fragment() block [1, 1, 1] attributes {graphics.stage = "fragment"} {
  // CHECK: "Kill"
  graphics.discard
}

// CHECK-LABEL: @unless_its_neighbours_need_it(
kernel.func @unless_its_neighbours_need_it(%x: f32) block [1, 1, 1] attributes {graphics.stage = "fragment"} {
  // CHECK: "DemoteToHelperInvocation"
  // CHECK: "DPdyFine"
  graphics.discard
  %slope = graphics.derivative down %x
}

// CHECK-LABEL: @a_refused_hit_leaves_the_attributes(
kernel.func @a_refused_hit_leaves_the_attributes(%t: f32, %word: i32) block [1, 1, 1] attributes {graphics.stage = "intersection", graphics.attributes = 1 : i32} {
  // CHECK: [[OLD:%.*]] = spirv.op "Load"
  // CHECK: %taken = spirv.op "ReportIntersectionKHR"
  // CHECK: arith.select %taken, %word, [[OLD]]
  %taken = graphics.report_hit %t (%word)
}
