// RUN: ridge-opt %s --ridge-expand-float8 --canonicalize --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @dot(%arg0: tensor<16x16x!ridge.ptr<i8>>
// CHECK-NOT: f8E
// CHECK: ridge.dot {{.*}} : tensor<16x16xf16>, tensor<16x16xf16> to tensor<16x16xf32>
func.func @dot(%p: tensor<16x16x!ridge.ptr<f8E5M2>>, %acc: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %a = ridge.load %p : tensor<16x16x!ridge.ptr<f8E5M2>>
  %0 = ridge.dot %a, %a, %acc ieee : tensor<16x16xf8E5M2>, tensor<16x16xf8E5M2> to tensor<16x16xf32>
  return %0 : tensor<16x16xf32>
}

// -----

// -1000 saturates at -448, which is 0xFE; 17 lies between 16 and 18 and goes to the even one, 0x58.
// CHECK-LABEL: @narrow
// CHECK: return %c-2_i8, %c88_i8
func.func @narrow() -> (f8E4M3FN, f8E4M3FN) {
  %large = arith.constant -1000.0 : f32
  %tie = arith.constant 17.0 : f32
  %0 = arith.truncf %large : f32 to f8E4M3FN
  %1 = arith.truncf %tie : f32 to f8E4M3FN
  return %0, %1 : f8E4M3FN, f8E4M3FN
}

// -----

func.func @sum(%x: f8E5M2) -> f8E5M2 {
  // expected-error @+1 {{8-bit floats have no arithmetic}}
  %0 = arith.addf %x, %x : f8E5M2
  return %0 : f8E5M2
}
