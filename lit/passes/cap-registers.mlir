// RUN: pumice-opt %s -p cap-registers | filecheck %s

!floats = !kernel.array<?xf32, global>

// CHECK-LABEL: @light_kernel_with_a_replay(
// CHECK-SAME: cuda.resident = 12
kernel.func @light_kernel_with_a_replay(%a: !floats, %x: f32, %n: i32, %failed: i1) block [128, 1, 1] {
  %t = kernel.thread_idx x : i32
  scf.if %failed {
    scf.for %k = %t to %n step %n : i32 {
      low.write %a[%k], %x
    }
  } {low.rare}
}

// CHECK-LABEL: @small_blocks_reach_their_limit(
// CHECK-SAME: cuda.resident = 16
kernel.func @small_blocks_reach_their_limit(%a: !floats, %x: f32, %n: i32, %failed: i1) block [32, 1, 1] {
  %t = kernel.thread_idx x : i32
  scf.if %failed {
    scf.for %k = %t to %n step %n : i32 {
      low.write %a[%k], %x
    }
  } {low.rare}
}

// CHECK-LABEL: @own_number_is_kept(
// CHECK-SAME: cuda.resident = 2 
kernel.func @own_number_is_kept(%a: !floats, %x: f32, %n: i32, %failed: i1) block [128, 1, 1] attributes {cuda.resident = 2} {
  %t = kernel.thread_idx x : i32
  scf.if %failed {
    scf.for %k = %t to %n step %n : i32 {
      low.write %a[%k], %x
    }
  } {low.rare}
}

// CHECK-LABEL: @report_with_no_loop(
// CHECK-NOT: cuda.resident
kernel.func @report_with_no_loop(%a: !floats, %x: f32, %n: i32, %failed: i1) block [128, 1, 1] {
  %t = kernel.thread_idx x : i32
  scf.if %failed {
    low.write %a[%t], %x
  } {low.rare}
}

// CHECK-LABEL: @local_array(
// CHECK-NOT: cuda.resident
kernel.func @local_array(%a: !floats, %x: f32, %n: i32, %failed: i1) block [128, 1, 1] {
  %t = kernel.thread_idx x : i32
  %own = low.alloca : !kernel.array<4xf32, local>
  scf.if %failed {
    scf.for %k = %t to %n step %n : i32 {
      low.write %a[%k], %x
    }
  } {low.rare}
}

// CHECK-LABEL: @many_values_at_once(
// CHECK-NOT: cuda.resident
kernel.func @many_values_at_once(%a: !floats, %b: !kernel.array<?xf64, global>, %x: f32, %n: i32, %failed: i1) block [128, 1, 1] {
  %t = kernel.thread_idx x : i32
  %x0, %x1 = low.read %b[%t] : 2 x f64
  %x2, %x3 = low.read %b[%t] : 2 x f64
  %x4, %x5 = low.read %b[%t] : 2 x f64
  %x6, %x7 = low.read %b[%t] : 2 x f64
  %x8, %x9 = low.read %b[%t] : 2 x f64
  %x10, %x11 = low.read %b[%t] : 2 x f64
  %x12, %x13 = low.read %b[%t] : 2 x f64
  %x14, %x15 = low.read %b[%t] : 2 x f64
  %x16, %x17 = low.read %b[%t] : 2 x f64
  scf.if %failed {
    scf.for %k = %t to %n step %n : i32 {
      low.write %a[%k], %x
    }
  } {low.rare}
  low.write %b[%t], %x0, %x1
  low.write %b[%t], %x2, %x3
  low.write %b[%t], %x4, %x5
  low.write %b[%t], %x6, %x7
  low.write %b[%t], %x8, %x9
  low.write %b[%t], %x10, %x11
  low.write %b[%t], %x12, %x13
  low.write %b[%t], %x14, %x15
  low.write %b[%t], %x16, %x17
}
