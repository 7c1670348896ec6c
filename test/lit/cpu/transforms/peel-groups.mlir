// RUN: ridge-opt %s --ridge-cpu-peel-groups --canonicalize | FileCheck %s

// CHECK-LABEL: @loaded_groups
// CHECK:     %[[MIXED:.*]] = scf.for
// CHECK-NOT:   ridge.dot
// CHECK:     %[[SUMS:.*]] = scf.for %{{.*}} to %[[MIXED]]
// CHECK-NOT:   ridge.load {{.*}}tensor<16x1x
// CHECK:       ridge.dot
// CHECK:     scf.for %{{.*}} = %[[MIXED]] {{.*}} = %[[SUMS]])
// CHECK:       ridge.load {{.*}}tensor<16x1x
func.func @loaded_groups(%x: tensor<1x16xf32>, %w: tensor<16x8x!ridge.ptr<f32>>, %scales: tensor<16x8x!ridge.ptr<f32>>, %groups: !ridge.ptr<i32>, %n: i32) -> tensor<1x8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<1x8xf32>
  %zero = arith.constant 0 : i32
  %step = arith.constant 16 : i32
  %line = ridge.arange : tensor<16xi32>
  %column = ridge.reshape %line : tensor<16xi32> to tensor<16x1xi32>
  %total = scf.for %k = %zero to %n step %step iter_args(%sums = %zeros) -> tensor<1x8xf32> : i32 {
    %start = ridge.addptr %groups, %k : !ridge.ptr<i32>, i32
    %starts = ridge.splat %start : tensor<16x1x!ridge.ptr<i32>>
    %at = ridge.addptr %starts, %column : tensor<16x1x!ridge.ptr<i32>>, tensor<16x1xi32>
    %group = ridge.load %at : tensor<16x1x!ridge.ptr<i32>>
    %offsets = ridge.broadcast %group : tensor<16x1xi32> to tensor<16x8xi32>
    %places = ridge.addptr %scales, %offsets : tensor<16x8x!ridge.ptr<f32>>, tensor<16x8xi32>
    %scale = ridge.load %places : tensor<16x8x!ridge.ptr<f32>>
    %weights = ridge.load %w : tensor<16x8x!ridge.ptr<f32>>
    %matrix = arith.mulf %weights, %scale : tensor<16x8xf32>
    %next = ridge.dot %x, %matrix, %sums ieee : tensor<1x16xf32>, tensor<16x8xf32> to tensor<1x8xf32>
    scf.yield %next : tensor<1x8xf32>
  }
  return %total : tensor<1x8xf32>
}
