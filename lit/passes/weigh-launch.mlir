// RUN: pumice-opt %s -p weigh-launch | filecheck %s

!ints = !kernel.array<?xi64, global>

// CHECK-LABEL: @many_trips(
// CHECK-NEXT: lacks ["size(0) * n + 1 <= 16384"]
// CHECK-SAME: attributes {schedule.wanted}
kernel.func @many_trips(%n: i64) over ["size(0)"] {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
  }
}

// CHECK-LABEL: @many_items(
// CHECK-NEXT: lacks ["size(0) * size(1) + 1 <= 65536"]
// CHECK-SAME: attributes {schedule.wanted}
kernel.func @many_items() over ["size(0)", "size(1)"] {
}

// The rows of a sparse matrix share out the array that they index.
// CHECK-LABEL: @bounds_from_data(
// CHECK-NEXT: lacks ["{{.*}}shape(a, 0){{.*}}"]
// CHECK-SAME: attributes {schedule.wanted}
kernel.func @bounds_from_data(%a: !ints, %ends: !ints) over ["size(0)"] {
  %i = kernel.global_id 0 : i64
  %one = arith.constant 1 : i64
  %end = kernel.load %ends[%i] : i64
  scf.for %k = %i to %end step %one : i64 {
    %x = kernel.load %a[%k] : i64
  }
}

// CHECK-LABEL: @few_trips(
// CHECK-NOT: schedule.wanted
// expected-remark @below {{not scheduled, since this launch is small}}
kernel.func @few_trips(%n: i64) over ["size(0)"] lacks ["16384 <= size(0) * n"] {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  scf.for %k = %zero to %n step %one : i64 {
  }
}

// CHECK-LABEL: @few_items(
// CHECK-NOT: schedule.wanted
// expected-remark @below {{not scheduled, since this launch has few work items}}
kernel.func @few_items() over ["size(0)", "size(1)"] lacks ["65536 <= size(0) * size(1)"] {
}

// CHECK-LABEL: @one_axis_and_no_loop(
// CHECK-NOT: {{lacks|schedule.wanted}}
kernel.func @one_axis_and_no_loop() over ["size(0)"] {
}

// CHECK-LABEL: @launch_by_blocks(
// CHECK-NOT: {{lacks|schedule.wanted}}
kernel.func @launch_by_blocks(%n: i64) block [32, 1, 1] {
  scf.for %k = %n to %n step %n : i64 {
  }
}
