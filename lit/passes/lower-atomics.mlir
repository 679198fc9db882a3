// RUN: pumice-opt %s -p lower-atomics | filecheck %s
// RUN: pumice-opt %s -p 'lower-atomics{one_thread=true}' | filecheck %s --check-prefix=ALONE

!ints = !kernel.array<?xi32, global>
!floats = !kernel.array<?xf32, global>
!halves = !kernel.array<?xf16, global>

// CHECK-LABEL: @order_becomes_fences(
kernel.func @order_becomes_fences(%a: !ints, %i: i32) {
  // CHECK-NEXT: kernel.fence "device"
  // CHECK-NEXT: low.update store %a[%i], %i{{$}}
  low.update store %a[%i], %i order "release"
  // CHECK-NEXT: %seen = low.update load %a[%i] scope "block" : i32
  // CHECK-NEXT: kernel.fence "block"
  %seen = low.update load %a[%i] order "acquire" scope "block" : i32
  // CHECK-NEXT: kernel.fence "system"
  // CHECK-NEXT: %both = low.update add %a[%i], %i scope "system" : i32
  // CHECK-NEXT: kernel.fence "system"
  %both = low.update add %a[%i], %i order "acq_rel" scope "system" : i32
  // CHECK-NEXT: kernel.fence "device"
  // CHECK-NEXT: %total = low.update or %a[%i], %i : i32
  // CHECK-NEXT: kernel.fence "device"
  %total = low.update or %a[%i], %i order "seq_cst" : i32
  // CHECK-NEXT: %free = low.update xor %a[%i], %i : i32
  // CHECK-NEXT: }
  %free = low.update xor %a[%i], %i order "relaxed" : i32
}

// CHECK-LABEL: @sub_adds_the_negative(
kernel.func @sub_adds_the_negative(%a: !ints, %b: !floats, %i: i32, %x: f32) {
  // CHECK-NEXT: %[[ZERO:\w+]] = arith.constant 0 : i32
  // CHECK-NEXT: %[[I:\w+]] = arith.subi %[[ZERO]], %i
  // CHECK-NEXT: low.update add %a[%i], %[[I]] : i32
  %int = low.update sub %a[%i], %i : i32
  // CHECK-NEXT: %[[X:\w+]] = arith.negf %x
  // CHECK-NEXT: low.update add %b[%i], %[[X]] : f32
  %float = low.update sub %b[%i], %x : f32
}

// CHECK-LABEL: @float_max_retries_on_the_bits(
kernel.func @float_max_retries_on_the_bits(%a: !floats, %i: i32, %x: f32) {
  // CHECK-NEXT: %[[FIRST:\w+]] = low.update load %a[%i] element "uint32" scope "block" : i32
  // CHECK-NEXT: %[[LAST:\w+]] = scf.while (%[[EXPECTED:\w+]] = %[[FIRST]])
  // CHECK-NEXT: %[[OLD:\w+]] = arith.bitcast %[[EXPECTED]] : i32 to f32
  // CHECK-NEXT: %[[MORE:\w+]] = arith.cmpf ogt, %x, %[[OLD]]
  // CHECK-NEXT: %[[NEW:\w+]] = arith.select %[[MORE]], %x, %[[OLD]]
  // CHECK-NEXT: %[[BITS:\w+]] = arith.bitcast %[[NEW]]
  // CHECK-NEXT: %[[CHANGES:\w+]] = arith.cmpi ne, %[[BITS]], %[[EXPECTED]]
  // CHECK-NEXT: %[[SEEN:\w+]] = scf.if %[[CHANGES]]
  // CHECK-NEXT: low.update compare_exchange %a[%i], %[[EXPECTED]], %[[BITS]] element "uint32" scope "block"
  // CHECK: %[[LOST:\w+]] = arith.cmpi ne, %[[SEEN]], %[[EXPECTED]]
  // CHECK-NEXT: scf.condition(%[[LOST]]) %[[SEEN]]
  // CHECK: %[[RESULT:\w+]] = arith.bitcast %[[LAST]] : i32 to f32
  // CHECK-NEXT: low.write %a[%i], %[[RESULT]]
  %old = low.update max %a[%i], %x scope "block" : f32
  low.write %a[%i], %old
}

// CHECK-LABEL: @float_exchange_needs_no_loop(
kernel.func @float_exchange_needs_no_loop(%a: !floats, %i: i32, %x: f32) {
  // CHECK-NEXT: %[[NEW:\w+]] = arith.bitcast %x : f32 to i32
  // CHECK-NEXT: %[[OLD:\w+]] = low.update exchange %a[%i], %[[NEW]] element "uint32" : i32
  // CHECK-NEXT: arith.bitcast %[[OLD]] : i32 to f32
  // CHECK-NEXT: }
  %old = low.update exchange %a[%i], %x : f32
}

// CHECK-LABEL: @sixteen_bits_retry_even_to_add_or_exchange(
kernel.func @sixteen_bits_retry_even_to_add_or_exchange(%a: !halves, %i: i32, %x: f16) {
  // CHECK: scf.while
  // CHECK: arith.addf %{{\w+}}, %x : f16
  // CHECK: low.update compare_exchange {{.*}} element "uint16" : i16
  %sum = low.update add %a[%i], %x : f16
  // CHECK: scf.while
  // CHECK: low.update compare_exchange {{.*}} element "uint16" : i16
  %old = low.update exchange %a[%i], %x : f16
}

// CHECK-LABEL: @update_of_a_byte_retries(
kernel.func @update_of_a_byte_retries(%a: !kernel.array<?xi8, global>, %i: i32, %x: i8) {
  // CHECK: scf.while
  // CHECK: low.update compare_exchange {{.*}} element "uint8" : i8
  %sum = low.update add %a[%i], %x {update} : i8
}

// CHECK-LABEL: @update_keeps_subnormals(
kernel.func @update_keeps_subnormals(%a: !floats, %i: i32, %x: f32) {
  // CHECK: scf.if
  // CHECK: low.update compare_exchange
  // CHECK: low.update add %a[%i], %x
  %sum = low.update add %a[%i], %x {update} : f32
}

// CHECK-LABEL: @native_atomics_stay(
kernel.func @native_atomics_stay(%a: !ints, %b: !floats, %i: i32, %x: f32) {
  // CHECK-NEXT: %most = low.update max %a[%i], %i : i32
  %most = low.update max %a[%i], %i : i32
  // CHECK-NEXT: %old = low.update compare_exchange %a[%i], %most, %i : i32
  %old = low.update compare_exchange %a[%i], %most, %i : i32
  // CHECK-NEXT: %sum = low.update add %b[%i], %x : f32
  // CHECK-NEXT: }
  %sum = low.update add %b[%i], %x : f32
}

// CHECK-LABEL: @one_thread_needs_no_atomics_on_shared_memory(
// CHECK: low.update add %s[%i]
// ALONE-LABEL: @one_thread_needs_no_atomics_on_shared_memory(
kernel.func @one_thread_needs_no_atomics_on_shared_memory(%a: !ints, %i: i32, %x: i32) block [2, 1, 1] {
  %s = kernel.shared : !kernel.array<4xi32, shared>
  // ALONE: %old = low.read %s[%i]
  // ALONE-NEXT: %[[SUM:\w+]] = arith.addi %old, %x
  // ALONE-NEXT: low.write %s[%i], %[[SUM]]
  %old = low.update add %s[%i], %x : i32
  // ALONE-NEXT: %seen = low.read %s[%i]
  // ALONE: %[[SAME:\w+]] = arith.cmpi eq
  // ALONE-NEXT: %[[NEW:\w+]] = arith.select %[[SAME]], %x, %seen
  // ALONE-NEXT: low.write %s[%i], %[[NEW]]
  %seen = low.update compare_exchange %s[%i], %old, %x : i32
  // ALONE-NEXT: low.update add %a[%i], %seen
  %global = low.update add %a[%i], %seen : i32
}
