// RUN: pumice-opt %s --split-input-file -p validate --verify-diagnostics

kernel.func @f(%x: f32) -> (f32) {
  kernel.return %x : f32
}
kernel.func @calls(%n: i64) {
  // expected-error @+1 {{there is no function `g`}}
  kernel.call @g() : () -> ()
  // expected-error @+1 {{`f` takes (f32) and gives (f32)}}
  %y = kernel.call @f(%n) : (i64) -> f32
  // expected-error @+1 {{there is no function `calls`}}
  kernel.call @calls(%n) : (i64) -> ()
  // expected-error @+1 {{this must end a function of numbers}}
  kernel.return
}

// -----

kernel.func @itself(%x: f32) -> (f32) {
  // expected-error @+1 {{`itself` calls itself}}
  %y = kernel.call @itself(%x) : (f32) -> f32
  kernel.return %y : f32
}

// -----

// expected-error @+1 {{this must end in `kernel.return` of (f32)}}
kernel.func @gives_another_type() -> (f32) {
  // expected-error @+1 {{`kernel.global_id` cannot stand in a function of numbers}}
  %i = kernel.global_id 0 : i64
  kernel.return %i : i64
}

// expected-error @+1 {{a function takes and gives only numbers}}
kernel.func @takes_an_array(%a: !kernel.array<?xf32, global>) -> () {
  kernel.return
}

// expected-error @+1 {{a function of numbers has no launch}}
kernel.func @has_a_launch() -> () block [32, 1, 1] {
  kernel.return
}

// expected-error @+1 {{two functions are named `has_a_launch`}}
kernel.func @has_a_launch() {
}

// -----

// A call's results are the same in all threads if its arguments are.
kernel.func @is_even(%n: i64) -> (i1) {
  %bit = arith.trunci %n : i64 to i8
  %zero = arith.constant 0 : i8
  %is = arith.cmpi eq, %bit, %zero : i8
  kernel.return %is : i1
}
kernel.func @uniform(%n: i64) block [32, 1, 1] {
  %is = kernel.call @is_even(%n) : (i64) -> i1
  scf.if %is {
    kernel.barrier
  }
}
