// RUN: ridge-opt %s --rgpu-configure=capability=100 --rgpu-choose-block-scales --verify-diagnostics \
// RUN:   | FileCheck %s

// The scales of 16 columns repeat to fill a copy to tensor memory.
// CHECK-LABEL: @applied
// CHECK-NOT: arith.extf
// CHECK: ridge.microscaled %arg0, %arg2 as f8E4M3FN
// CHECK: ridge.microscaled %arg1, %{{[0-9]+}} as f8E4M3FN {{.*}} tensor<128x4xi8> to
func.func @applied(%a: tensor<128x128xf8E4M3FN>, %b: tensor<128x16xf8E4M3FN>, %s: tensor<128x4xi8>,
                   %t: tensor<16x4xi8>, %c: tensor<128x16xf32>) -> tensor<128x16xf32> {
  %wideA = arith.extf %a : tensor<128x128xf8E4M3FN> to tensor<128x128xbf16>
  %wideB = arith.extf %b : tensor<128x16xf8E4M3FN> to tensor<128x16xbf16>
  %lhs = ridge.microscaled %a, %s, %wideA as f8E4M3FN in 32 along 1
      : tensor<128x128xf8E4M3FN>, tensor<128x4xi8> to tensor<128x128xbf16>
  %rhs = ridge.microscaled %b, %t, %wideB as f8E4M3FN in 32 along 0
      : tensor<128x16xf8E4M3FN>, tensor<16x4xi8> to tensor<128x16xbf16>
  %d = ridge.dot %lhs, %rhs, %c ieee : tensor<128x128xbf16>, tensor<128x16xbf16> to tensor<128x16xf32>
  return %d : tensor<128x16xf32>
}

// CHECK-LABEL: @decoded
// CHECK-NOT: ridge.microscaled
// CHECK: ridge.dot %arg0, %arg3
func.func @decoded(%a: tensor<128x128xbf16>, %b: tensor<64x16xi8>, %t: tensor<16x4xi8>,
                   %wideB: tensor<128x16xbf16>, %c: tensor<128x16xf32>) -> tensor<128x16xf32> {
  %rhs = ridge.microscaled %b, %t, %wideB as f4E2M1FN in 32 along 0
      : tensor<64x16xi8>, tensor<16x4xi8> to tensor<128x16xbf16>
  // expected-remark @below {{the tensor cores do not apply this dot's scales}}
  %d = ridge.dot %a, %rhs, %c ieee : tensor<128x128xbf16>, tensor<128x16xbf16> to tensor<128x16xf32>
  return %d : tensor<128x16xf32>
}
