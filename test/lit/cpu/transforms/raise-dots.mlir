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

// CHECK-LABEL: @one_packed_row
// CHECK: rcpu.join_programs
// CHECK: ridge.dot {{.*}} : tensor<1x32xf32>, tensor<32x1024xf32>
// CHECK: ridge.store {{.*}} : tensor<1024x!ridge.ptr<f32>>
func.func @one_packed_row(%x: tensor<32xf32>, %w: tensor<32x!ridge.ptr<i32>>, %shifts: tensor<32xi32>, %out: !ridge.ptr<f32>) {
  %id = ridge.program_id 0
  %ids = ridge.splat %id : tensor<32xi32>
  %places = ridge.addptr %w, %ids : tensor<32x!ridge.ptr<i32>>, tensor<32xi32>
  %words = ridge.load %places : tensor<32x!ridge.ptr<i32>>
  %fields = arith.shrsi %words, %shifts : tensor<32xi32>
  %row = arith.sitofp %fields : tensor<32xi32> to tensor<32xf32>
  %products = arith.mulf %row, %x : tensor<32xf32>
  %sum = ridge.reduce %products axis 0 : tensor<32xf32> to f32 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    ridge.yield %c : f32
  }
  %place = ridge.addptr %out, %id : !ridge.ptr<f32>, i32
  ridge.store %place, %sum : !ridge.ptr<f32>
  return
}
