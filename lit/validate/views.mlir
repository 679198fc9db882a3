// RUN: pumice-opt %s -p validate --split-input-file --verify-diagnostics
// RUN: pumice-opt %s -p lower-views,validate --split-input-file --verify-diagnostics

kernel.func @mistakes_name_the_array(%a: !kernel.array<?x?xf32, global, readonly>, %i: i64, %x: f32) {
  %row = kernel.view %a[%i, 1:]
  // expected-error@+1 {{this writes to `a`, which is read-only}}
  kernel.store %row[%i], %x
  // expected-error@+1 {{`a` has 2 axes, but gets 3 indices}}
  %y = kernel.load %row[%i, %i] : f32
  // expected-error@+1 {{`a` has 2 axes, but gets 1 index}}
  %z = kernel.load %row[] safe [] : f32
}

// -----

kernel.func @zero_step(%a: !kernel.array<?xf32, global>) {
  // expected-error@+1 {{the step of a slice must not be zero}}
  %s = kernel.view %a[::0]
}

// -----

kernel.func @float_bound(%a: !kernel.array<?xf32, global>, %x: f32) {
  // expected-error@+1 {{`kernel.view`: operand}}
  %s = kernel.view %a[%x:]
}

// -----

kernel.func @too_few_entries(%a: !kernel.array<?x?xf32, global>) {
  // expected-error@+2 {{this view needs 2 entries, one for each axis}}
  %s = kernel.view %a[1:]
}

// -----

kernel.func @no_such_axis(%a: !kernel.array<?x?xf32, global>, %i: i64) {
  %row = kernel.view %a[%i, :]
  // expected-error@+1 {{this array has no axis 1}}
  %n = kernel.extent %row, 1
}

// -----

kernel.func @no_such_placement(%a: !kernel.array<?xf32, global>) {
  %s = kernel.view %a[1:]
  // expected-error@+1 {{the whole array has no axis 1}}
  %start, %step = kernel.placement %s, 1
}

// -----

!vector = !kernel.array<?xf32, global>
kernel.func @chosen(%a: !vector, %c: i1) {
  %s = kernel.view %a[1:]
  // expected-error@+1 {{`arith.select` cannot take a view}}
  %t = arith.select %c, %s, %a : !vector
}

// -----

!vector = !kernel.array<?xf32, global>
kernel.func @view_of_itself() {
  // expected-error@+1 {{this uses a view before it is made}}
  %s = "kernel.view"(%s) <{key = [["slice", none, none, none]]}> : (!vector) -> !vector
}

// -----

!vector = !kernel.array<?xf32, global>
kernel.func @missing_operand(%a: !vector) {
  // expected-error@+1 {{the entries do not match the operands}}
  %s = "kernel.view"(%a) <{key = [["slice", unit, none, none]]}> : (!vector) -> !vector
}
