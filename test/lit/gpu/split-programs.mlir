// RUN: ridge-opt %s --rgpu-configure=capability=100 --rgpu-split-programs | ridge-opt \
// RUN:   | FileCheck %s --check-prefixes=CHECK,PAIR
// RUN: ridge-opt %s --rgpu-configure=capability=90 --rgpu-split-programs \
// RUN:   | FileCheck %s --check-prefixes=CHECK,HOPPER

// CHECK: rgpu.cluster_size = 2
// PAIR-SAME: rgpu.pair
// CHECK-SAME: rgpu.split
// CHECK: arith.remui
// PAIR: ridge.dot {{.*}} {ridge.paired} : tensor<128x16xf16>, tensor<16x16xf16> to tensor<128x32xf32>
// HOPPER: ridge.dot {{.*}} ieee : tensor<128x16xf16>, tensor<16x32xf16> to tensor<128x32xf32>
// CHECK: ridge.store {{.*}}tensor<128x32x
func.func @tall(%a: !ridge.ptr<f16>, %c: !ridge.ptr<f32>) {
  %zeros = arith.constant dense<0.0> : tensor<256x32xf32>
  %lhs = arith.constant dense<1.0> : tensor<256x16xf16>
  %i = ridge.arange : tensor<512xi32>
  %start = ridge.splat %a : tensor<512x!ridge.ptr<f16>>
  %from = ridge.addptr %start, %i : tensor<512x!ridge.ptr<f16>>, tensor<512xi32>
  %columns = ridge.reshape %from : tensor<512x!ridge.ptr<f16>> to tensor<32x16x!ridge.ptr<f16>>
  %loaded = ridge.load %columns : tensor<32x16x!ridge.ptr<f16>>
  %rhs = ridge.permute %loaded [1, 0] : tensor<32x16xf16> to tensor<16x32xf16>
  %product = ridge.dot %lhs, %rhs, %zeros ieee : tensor<256x16xf16>, tensor<16x32xf16> to tensor<256x32xf32>
  %j = ridge.arange : tensor<8192xi32>
  %places = ridge.reshape %j : tensor<8192xi32> to tensor<256x32xi32>
  %out = ridge.splat %c : tensor<256x32x!ridge.ptr<f32>>
  %to = ridge.addptr %out, %places : tensor<256x32x!ridge.ptr<f32>>, tensor<256x32xi32>
  ridge.store %to, %product : tensor<256x32x!ridge.ptr<f32>>
  return
}
