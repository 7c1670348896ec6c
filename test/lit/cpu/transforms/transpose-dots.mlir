// RUN: ridge-opt %s --ridge-cpu-transpose-dots | FileCheck %s

!tile = tensor<32x32xf32>
!pointers = tensor<32x32x!ridge.ptr<f32>>

// The first product is stored column by column, and the second row by row.
// CHECK-DAG: %[[B:.*]] = ridge.load
// CHECK-DAG: %[[LHS:.*]] = ridge.permute %[[B]]
// CHECK-DAG: %[[RHS:.*]] = ridge.permute %arg2
// CHECK: %[[SUM:.*]] = ridge.dot %[[LHS]], %[[RHS]],
// CHECK: %[[RESULT:.*]] = ridge.permute %[[SUM]]
// CHECK: ridge.store %{{.*}}, %[[RESULT]]
// CHECK: ridge.dot %arg2, %[[B]],
func.func @products(%x: !ridge.ptr<f32>, %pitch: i32, %a: !tile) {
  %zero = arith.constant dense<0.0> : !tile
  %i = ridge.arange : tensor<32xi32>
  %column = ridge.reshape %i : tensor<32xi32> to tensor<32x1xi32>
  %row = ridge.reshape %i : tensor<32xi32> to tensor<1x32xi32>
  %down = ridge.broadcast %column : tensor<32x1xi32> to tensor<32x32xi32>
  %across = ridge.broadcast %row : tensor<1x32xi32> to tensor<32x32xi32>
  %pitches = ridge.splat %pitch : tensor<32x32xi32>
  %xs = ridge.splat %x : !pointers
  %columns = arith.muli %across, %pitches : tensor<32x32xi32>
  %rows = arith.muli %down, %pitches : tensor<32x32xi32>
  %first = arith.addi %down, %columns : tensor<32x32xi32>
  %second = arith.addi %across, %rows : tensor<32x32xi32>
  %byColumns = ridge.addptr %xs, %first : !pointers, tensor<32x32xi32>
  %byRows = ridge.addptr %xs, %second : !pointers, tensor<32x32xi32>
  %b = ridge.load %byColumns : !pointers
  %one = ridge.dot %a, %b, %zero ieee : !tile, !tile to !tile
  ridge.store %byColumns, %one : !pointers
  %other = ridge.dot %a, %b, %zero ieee : !tile, !tile to !tile
  ridge.store %byRows, %other : !pointers
  return
}
