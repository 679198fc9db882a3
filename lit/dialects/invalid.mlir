// RUN: not pumice-opt %s --split-input-file 2>&1 | filecheck %s

// CHECK: error: only the last lengths of a global array can be fixed
kernel.func @sized_global(%a: !kernel.array<4x?xf32, global>) {}

// -----

// CHECK: error: an array cannot hold i7
kernel.func @element(%a: !kernel.array<?xi7, global>) {}

// -----

// CHECK: error: `kernel.store` has the wrong number of indices or values
kernel.func @no_value(%a: !kernel.array<?xf32, global>, %i: i64) {
  kernel.store %a[%i]
}

// -----

// CHECK: error: `a` is neither a scalar nor a global array
kernel.func @shared_parameter(%a: !kernel.array<4xf32, shared>) {}

// -----

// CHECK: error: `x` is no integer, so it cannot be unsigned
kernel.func @unsigned_float(%x: f32 unsigned) {}

// -----

// CHECK: error: `over` lists 1 to {{[0-9]+}} sizes, and excludes `block`
kernel.func @two_forms() over ["size(0)"] block [1, 1, 1] {}

// -----

// CHECK: error: `block` lists three positive numbers
kernel.func @empty_block() block [0, 1, 1] {}

// -----

// CHECK: speaks of `b`, which is no parameter
kernel.func @stranger() requires ["shape(b, 0) <= 4"] {}

// -----

kernel.func @operations(%a: !kernel.array<?xi8, global>, %i: i64, %b: i8, %x: f32, %c: i1) {
  // CHECK: error: `kernel.shared`: `kernel.shared` makes an array in shared memory
  %space = kernel.shared : !kernel.array<4xf32, local>
  // CHECK: error: `kernel.local`: each axis needs a fixed, positive extent
  %unsized = kernel.local : !kernel.array<?xf32, local>
  // CHECK: error: `kernel.constant`: this array needs 8 hexadecimal digits
  %short = kernel.constant "00" : !kernel.array<1xf32, constant>
  // CHECK: error: `kernel.extent`: this array has no axis 1
  %n = kernel.extent %a, 1
  // CHECK: error: `kernel.load`: an index must be an i64
  %narrow = kernel.load %a[%b] : i8
  // CHECK: error: `kernel.load`: `safe` lists an axis that has no index
  %safe = kernel.load %a[%i] safe [1] : i8
  // CHECK: error: `kernel.atomic`: there is no atomic `add` on int8
  %old = kernel.atomic add %a[%i], %b : i8
  // CHECK: error: `kernel.assert`: each value needs a `{}`
  kernel.assert %c, "plain"(%i)
  // CHECK: error: `kernel.libm`: the functions and their arities are
  %h = kernel.libm "hypot"(%x) : f32
  // CHECK: error: `low.read`: one access cannot take 3 elements
  %p, %q, %r = low.read %a[%i] : 3 x i8
}

// -----

// CHECK: error: `cluster` lists three positive numbers
kernel.func @flat_cluster() block [32, 1, 1] cluster [2, 1] {}

// -----

kernel.func @words(%a: !kernel.array<?xf32, global>, %z: !kernel.array<?xcomplex<f32>, global>, %i: i64, %x: f32) {
  // CHECK: error: `kernel.atomic`: there is no atomic `xor` on float32
  %bits = kernel.atomic xor %a[%i], %x : f32
  // CHECK: error: `kernel.atomic`: an atomic `load` cannot have the order 'release'
  %seen = kernel.atomic load %a[%i] order "release" : f32
  // CHECK: error: `kernel.atomic`: there is no atomic 'add', 'relaxed', 'planet'
  %old = kernel.atomic add %a[%i], %x scope "planet" : f32
  // CHECK: error: `kernel.load`: complex<f32> has no number at this field
  %part = kernel.load %z[%i] field "angle" : f32
  // CHECK: error: `kernel.fence`: the scopes are
  kernel.fence "planet"
  // CHECK: error: `kernel.print`: each value needs a type, one of
  kernel.print "{}"(%i) as ["str"]
  // CHECK: error: `kernel.print`: each value needs a `{}`
  kernel.print "{name}"(%i)
  // CHECK: error: `kernel.cluster_array`: only a shared array can be reached in another block
  %theirs = kernel.cluster_array %a, %i : !kernel.array<?xf32, global>
}
