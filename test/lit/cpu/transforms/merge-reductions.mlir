// RUN: ridge-opt %s --ridge-cpu-merge-reductions | FileCheck %s

// CHECK-LABEL: @continues
// CHECK:      %[[STEP:.*]] = arith.constant 1024
// CHECK:      scf.for {{.*}} step %[[STEP]]
// CHECK:        %[[ROW:.*]] = ridge.load %{{.*}} if %{{.*}} : tensor<1024x!ridge.ptr<f32>>
// CHECK:        %[[USED:.*]] = arith.select %{{.*}}, %[[ROW]],
// CHECK:        ridge.reduce %[[USED]]
func.func @continues(%x: !ridge.ptr<f32>, %n: i32) -> f32 {
  %none = arith.constant 0.0 : f32
  %zero = arith.constant 0 : i32
  %step = arith.constant 8 : i32
  %lanes = ridge.arange : tensor<8xi32>
  %total = scf.for %k = %zero to %n step %step iter_args(%before = %none) -> f32 : i32 {
    %first = ridge.addptr %x, %k : !ridge.ptr<f32>, i32
    %firsts = ridge.splat %first : tensor<8x!ridge.ptr<f32>>
    %at = ridge.addptr %firsts, %lanes : tensor<8x!ridge.ptr<f32>>, tensor<8xi32>
    %row = ridge.load %at : tensor<8x!ridge.ptr<f32>>
    %sum = ridge.reduce %row axis 0 : tensor<8xf32> to f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      ridge.yield %c : f32
    }
    %after = arith.addf %before, %sum : f32
    scf.yield %after : f32
  }
  return %total : f32
}
