// RUN: pumice-opt %s -p validate --verify-diagnostics

kernel.func @a_kernel_is_no_stage() over ["size(0)"] {
  // expected-error@below {{has no meaning in a kernel}}
  graphics.discard
}

kernel.func @a_stage_has_no_block() over ["size(0)"] attributes {graphics.stage = "miss"} {
  // expected-error@below {{needs a block}}
  kernel.barrier
}

kernel.func @derivatives(%x: f32) over ["size(0)"] attributes {graphics.stage = "fragment"} {
  %front = graphics.read "front_facing" : i1
  scf.if %front {
    %agreed = graphics.derivative %x
  }
  %column = graphics.read "frag_coord" [0] : f32
  %left = arith.cmpf olt, %column, %x : f32
  scf.if %left {
    // expected-error@below {{needs the neighbouring fragments}}
    %slope = graphics.derivative %x
  }
}

kernel.func @ports() over ["size(0)"] attributes {graphics.stage = "fragment"} {
  // expected-error@below {{has no element [4]}}
  %fifth = graphics.read "frag_coord" [4] : f32
}
