// RUN: ridge-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @+1 {{maximum value is 2}}
  %0 = ridge.program_id 3
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{sides are powers of two}}
  %0 = ridge.arange : tensor<100xi32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{must be tile}}
  %0 = ridge.arange : tensor<2097152xi32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{a tile of i32 with one axis}}
  %0 = ridge.arange : tensor<4x4xi32>
  return
}

// -----

func.func @f(%x: i64) {
  // expected-error @+1 {{of whole bytes}}
  %0 = ridge.ptr_cast %x : i64 to !ridge.ptr<i1>
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{cannot change the rank from 2 to 3}}
  %0 = ridge.broadcast %x : tensor<4x8xf32> to tensor<1x4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{cannot stretch axis 0 from 4 to 8}}
  %0 = ridge.broadcast %x : tensor<4x8xf32> to tensor<8x8xf32>
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{cannot turn 32 elements into 64}}
  %0 = ridge.reshape %x : tensor<4x8xf32> to tensor<64xf32>
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{each of the 2 axes once}}
  %0 = ridge.permute %x [0, 0] : tensor<4x8xf32> to tensor<4x4xf32>
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{gives the shape [8, 4]}}
  %0 = ridge.permute %x [1, 0] : tensor<4x8xf32> to tensor<4x8xf32>
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{with a last axis of size 2}}
  %0 = ridge.join %x, %x : tensor<4x8xf32> to tensor<4x16xf32>
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{with a last axis of size 2}}
  %0, %1 = ridge.split %x : tensor<4x8xf32> to tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>, %i: tensor<2x8xi32>) {
  // expected-error @+1 {{may differ only along the axis}}
  %0 = ridge.gather %x[%i] axis 1 : tensor<4x8xf32>, tensor<2x8xi32> to tensor<2x8xf32>
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>, %i: tensor<2x8xi32>) {
  // expected-error @+1 {{the shape of its indices}}
  %0 = ridge.gather %x[%i] axis 0 : tensor<4x8xf32>, tensor<2x8xi32> to tensor<4x8xf32>
  return
}

// -----

func.func @f(%p: tensor<4x!ridge.ptr<f32>>, %i: i32) {
  // expected-error @+1 {{does not have the shape of}}
  %0 = ridge.addptr %p, %i : tensor<4x!ridge.ptr<f32>>, i32
  return
}

// -----

func.func @f(%p: !ridge.ptr<f32>, %s: i64, %n: i32) {
  // expected-error @+1 {{for each of its 2 axes}}
  %0 = ridge.view %p strides [%s] from [%n] to [%n] : !ridge.view<tensor<4x8xf32>>
  return
}

// -----

func.func @f(%p: !ridge.ptr<f32>, %s: i64, %n: i32, %i: tensor<8xi32>) {
  // expected-error @+1 {{the offsets do not have the shape}}
  %0 = ridge.view %p strides [%s] from [%n] to [%n] offsets %i : tensor<8xi32> : !ridge.view<tensor<4xf32>>
  return
}

// -----

func.func @f(%n: i32) {
  // expected-error @+1 {{powers of two}}
  %0 = ridge.assume %n {divisibility = array<i64: 12>} : i32
  return
}

// -----

func.func @f(%x: f32) {
  // expected-error @+1 {{must be pointer or tile of pointers or view}}
  %0 = ridge.load %x : f32
  return
}

// -----

func.func @f(%p: !ridge.ptr<f32>, %x: f32) {
  // expected-error @+1 {{has no 'maxs' for 'f32'}}
  %0 = ridge.atomic_rmw maxs relaxed gpu %p, %x : !ridge.ptr<f32>
  return
}

// -----

func.func @f(%p: !ridge.ptr<i8>, %x: i8) {
  // expected-error @+1 {{16 bits or more}}
  %0 = ridge.atomic_cas relaxed gpu %p, %x, %x : !ridge.ptr<i8>
  return
}

// -----

func.func @f(%a: tensor<16xf32>, %b: tensor<16xf32>, %c: tensor<16xf32>) {
  // expected-error @+1 {{two operands of rank 2}}
  %0 = ridge.dot %a, %b, %c ieee : tensor<16xf32>, tensor<16xf32> to tensor<16xf32>
  return
}

// -----

func.func @f(%a: tensor<16x32xf32>, %b: tensor<16x32xf32>, %c: tensor<16x32xf32>) {
  // expected-error @+1 {{cannot multiply [16, 32] by [16, 32]}}
  %0 = ridge.dot %a, %b, %c ieee : tensor<16x32xf32>, tensor<16x32xf32> to tensor<16x32xf32>
  return
}

// -----

func.func @f(%a: tensor<16x32xf32>, %b: tensor<32x8xf32>, %c: tensor<16x32xf32>) {
  // expected-error @+1 {{gives the shape [16, 8]}}
  %0 = ridge.dot %a, %b, %c ieee : tensor<16x32xf32>, tensor<32x8xf32> to tensor<16x32xf32>
  return
}

// -----

func.func @f(%a: tensor<16x16xbf16>, %b: tensor<16x16xbf16>, %c: tensor<16x16xf16>) {
  // expected-error @+1 {{cannot accumulate products of 'bf16' in 'f16'}}
  %0 = ridge.dot %a, %b, %c ieee : tensor<16x16xbf16>, tensor<16x16xbf16> to tensor<16x16xf16>
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{axis 2 is out of range}}
  %0 = ridge.reduce %x axis 2 : tensor<4x8xf32> to tensor<8xf32> {
  ^bb0(%a: f32, %b: f32):
    ridge.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{gives 'tensor<8xf32>'}}
  %0 = ridge.reduce %x axis 0 : tensor<4x8xf32> to tensor<4xf32> {
  ^bb0(%a: f32, %b: f32):
    ridge.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{the combiner must take ('f32', 'f32')}}
  %0 = ridge.reduce %x axis 0 : tensor<4x8xf32> to tensor<8xf32> {
  ^bb0(%a: f32):
    ridge.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{the combiner must yield ('f32')}}
  %0 = ridge.reduce %x axis 0 : tensor<4x8xf32> to tensor<8xf32> {
  ^bb0(%a: f32, %b: f32):
    ridge.yield %a, %b : f32, f32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{the types of the sources}}
  %0 = ridge.scan %x axis 0 : tensor<4x8xf32> to tensor<8xf32> {
  ^bb0(%a: f32, %b: f32):
    ridge.yield %a : f32
  }
  return
}

// -----

func.func @f(%x: tensor<4x8xf32>) {
  // expected-error @+1 {{must have one shape}}
  %0 = ridge.inline_asm "", "=r,r" pack 1 (%x) : (tensor<4x8xf32>) -> f32
  return
}

// -----

func.func @wrong_conversion(%x: i64) {
  // expected-error @+1 {{cannot print 'i64' by 'x is %s'}}
  ridge.print "x is %s" %x : i64
  return
}

// -----

func.func @load_that_releases(%p: !ridge.ptr<i8>, %x: i8) {
  // expected-error @+1 {{has no 'load' that is 'release'}}
  %0 = ridge.atomic_rmw load release gpu %p, %x : !ridge.ptr<i8>
  return
}

// -----

func.func @f(%codes: tensor<16x64xi16>, %scales: tensor<16x4xi8>) {
  // expected-error @+1 {{needs codes and scales of one byte}}
  %0 = ridge.microscaled %codes, %scales as f4E2M1FN in 32 along 1 : tensor<16x64xi16>, tensor<16x4xi8> to tensor<16x128xbf16>
  return
}

// -----

func.func @f(%codes: tensor<16x64xi8>, %scales: tensor<16x4xi8>) {
  // expected-error @+1 {{gives the shape [16, 128]}}
  %0 = ridge.microscaled %codes, %scales as f4E2M1FN in 32 along 1 : tensor<16x64xi8>, tensor<16x4xi8> to tensor<16x64xbf16>
  return
}

// -----

func.func @f(%codes: tensor<16x64xi8>, %scales: tensor<16x2xi8>) {
  // expected-error @+1 {{needs a scale for each block}}
  %0 = ridge.microscaled %codes, %scales as f4E2M1FN in 32 along 1 : tensor<16x64xi8>, tensor<16x2xi8> to tensor<16x128xbf16>
  return
}
