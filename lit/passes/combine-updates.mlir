// RUN: pumice-opt %s -p combine-updates | filecheck %s

!floats = !kernel.array<?xf32, global>

// CHECK-LABEL: @updates_go_to_a_cache(
// CHECK: %tags = kernel.shared
// CHECK: %sums = kernel.shared
// CHECK: lanes.blocks {
// CHECK: low.read %tags[
// CHECK: scf.if
// CHECK: low.update add %a[
// CHECK: low.write %tags[
// CHECK: low.update add %sums[%{{\w+}}], %x, %x, %x, %x
// CHECK: scf.for
// CHECK: low.update add %a[
kernel.func @updates_go_to_a_cache(%a: !floats, %at: i64, %x: f32) lanes 8 block [64, 1, 1] {
  lanes.blocks {
    low.update add %a[%at], %x, %x, %x, %x
  }
}

// CHECK-LABEL: @one_update_is_left(
// CHECK-NOT: kernel.shared
kernel.func @one_update_is_left(%a: !floats, %at: i64, %x: f32) lanes 8 block [64, 1, 1] {
  lanes.blocks {
    %old = low.update add %a[%at], %x : f32
  }
}
