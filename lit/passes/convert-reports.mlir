// RUN: pumice-opt %s -p convert-reports | filecheck %s
// RUN: pumice-opt %s -p 'convert-reports{trips=1 has_ptx=true}' | filecheck %s --check-prefix=OPTIONS

// CHECK-LABEL: @checks_share_one_function(
// OPTIONS-LABEL: @checks_share_one_function(
kernel.func @checks_share_one_function(%ok: i1, %n: i64) block [32, 1, 1] {
  // CHECK: low.message "{} is bad" of ["int"]
  // CHECK: kernel.call @fault({{.*}}, %n)
  kernel.assert %ok, "{} is bad"(%n)
  // CHECK: low.message "worse" of []
  // CHECK: %[[ZERO:\w+]] = arith.constant 0 : i64
  // CHECK-NEXT: kernel.call @fault({{.*}}, %[[ZERO]])
  kernel.assert %ok, "worse"
  // CHECK-COUNT-2: kernel.barrier
  // OPTIONS-NOT: low.alloca
  // OPTIONS: bar.red.or.pred
  %going = low.block_poll
}
// The token is written last.
// CHECK-LABEL: kernel.func @fault(
// CHECK: low.update exchange
// CHECK: low.write {{.*}}, %message
// CHECK: low.write {{.*}}, %value0
// CHECK-NEXT: kernel.fence "system"
// CHECK: low.write {{.*}}, %token

// CHECK-LABEL: @with_no_check_a_poll_is_true(
kernel.func @with_no_check_a_poll_is_true() block [32, 1, 1] {
  // CHECK-NEXT: arith.constant true
  // CHECK: low.message prints "hello"
  // CHECK: kernel.call @print(
  %going = low.poll
  kernel.print "hello"
}
