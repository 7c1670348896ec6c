// RUN: ridge-opt %s --ridge-cpu-raise-dots | FileCheck %s

// CHECK-LABEL: @summed_in_a_loop
// CHECK:      scf.for {{.*}} iter_args(%[[SUMS:.*]] = {{.*}}) -> (tensor<1x8xf32>)
// CHECK:        %[[MATRIX:.*]] = ridge.permute
// CHECK-NEXT:   ridge.dot %{{.*}}, %[[MATRIX]], %[[SUMS]] ieee : tensor<1x32xf32>, tensor<32x8xf32>
// CHECK-NOT:    ridge.reduce
// CHECK:      ridge.reshape {{.*}} to tensor<8xf32>
func.func @summed_in_a_loop(%x: tensor<1x32xf32>, %w: tensor<8x32x!ridge.ptr<f32>>, %n: i32) -> tensor<8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<8xf32>
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %total = scf.for %k = %zero to %n step %one iter_args(%sums = %zeros) -> tensor<8xf32> : i32 {
    %matrix = ridge.load %w : tensor<8x32x!ridge.ptr<f32>>
    %rows = ridge.broadcast %x : tensor<1x32xf32> to tensor<8x32xf32>
    %products = arith.mulf %matrix, %rows : tensor<8x32xf32>
    %sum = ridge.reduce %products axis 1 : tensor<8x32xf32> to tensor<8xf32> {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      ridge.yield %c : f32
    }
    %next = arith.addf %sums, %sum : tensor<8xf32>
    scf.yield %next : tensor<8xf32>
  }
  return %total : tensor<8xf32>
}
