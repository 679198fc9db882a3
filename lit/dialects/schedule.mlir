// RUN: pumice-opt %s --split-input-file | pumice-opt | filecheck %s

// A number that is 1 is left out.
// CHECK-LABEL: @splits(
// CHECK-SAME: schedule.axes = [#schedule.split<>, #schedule.split<items 2>, #schedule.split<threads 16, items 8, run 4>]
kernel.func @splits() over ["size(0)", "size(1)", "size(2)"] attributes {
  schedule.axes = [#schedule.split<>, #schedule.split<threads 1, items 2>, #schedule.split<run 4, items 8, threads 16>],
  schedule.lanes = 2
} {
}

// CHECK-LABEL: @items(
kernel.func @items(%n: i64) over ["size(0)"] {
  // CHECK-NEXT: %lowest, %highest = schedule.span #builtin.int<0>
  %lowest, %highest = schedule.span #builtin.int<0>
  // CHECK-NEXT: %id, %place = schedule.item #builtin.int<0> <threads 2, items 2> at %lowest + %highest repeating %n
  %id, %place = schedule.item #builtin.int<0> <threads 2, items 2> at %lowest + %highest repeating %n
}

// CHECK-LABEL: @trips(
kernel.func @trips(%n: i64, %done: i1) over ["size(0)"] {
  scf.for %k = %n to %n step %n : i64 {
    // CHECK: %origin, %place = schedule.round %k
    %origin, %place = schedule.round %k
    // CHECK-NEXT: schedule.exit %done
    schedule.exit %done
  // CHECK-NEXT: } {schedule.trips = #schedule.split<threads 4>}
  } {schedule.trips = #schedule.split<threads 4>}
}

// -----

// expected-error @below {{its `run` divides its `items`}}
kernel.func @uneven_runs() over ["size(0)"] attributes {schedule.axes = [#schedule.split<items 3, run 2>]} {
}

// -----

// expected-error @below {{a split's numbers are positive}}
kernel.func @no_threads() over ["size(0)"] attributes {schedule.axes = [#schedule.split<threads 0>]} {
}
