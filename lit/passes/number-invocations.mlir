// RUN: pumice-opt %s -p number-invocations | filecheck %s

// CHECK-LABEL: @a_draw() block [1, 1, 1]
kernel.func @a_draw() over ["size(0)", "size(1)"] attributes {graphics.stage = "vertex"} {
  // CHECK: graphics.read "instance_id"
  // CHECK: graphics.read "vertex_id"
  // CHECK-NOT: global_id
  %instance = kernel.global_id 0 : i64
  %vertex = kernel.global_id 1 : i64
}

// CHECK-LABEL: @the_last_axis_of_rays_is_the_fastest(
kernel.func @the_last_axis_of_rays_is_the_fastest() over ["size(0)", "size(1)"] attributes {graphics.stage = "generation"} {
  // CHECK: graphics.read "launch_id" [1]
  // CHECK: graphics.read "launch_id" [0]
  %row = kernel.global_id 0 : i64
  %column = kernel.global_id 1 : i64
}

// CHECK-LABEL: @a_kernel_is_unchanged() over
kernel.func @a_kernel_is_unchanged() over ["size(0)"] {
  // CHECK: kernel.global_id
  %i = kernel.global_id 0 : i64
}
