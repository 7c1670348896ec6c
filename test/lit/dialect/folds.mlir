// RUN: ridge-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @uniform_work_becomes_scalar
// CHECK:      %[[SUM:.*]] = arith.addi %arg0, %c3_i32 : i32
// CHECK-NEXT: %[[TILE:.*]] = ridge.splat %[[SUM]] : tensor<4x8xi32>
// CHECK-NEXT: return %[[TILE]]
func.func @uniform_work_becomes_scalar(%x: i32) -> tensor<4x8xi32> {
  %three = arith.constant dense<3> : tensor<4xi32>
  %0 = ridge.splat %x : tensor<4xi32>
  %1 = arith.addi %0, %three : tensor<4xi32>
  %2 = ridge.reshape %1 : tensor<4xi32> to tensor<4x1xi32>
  %3 = ridge.broadcast %2 : tensor<4x1xi32> to tensor<4x8xi32>
  return %3 : tensor<4x8xi32>
}

// CHECK-LABEL: @round_trips_vanish
// CHECK-NEXT: return %arg0, %arg0, %arg1
func.func @round_trips_vanish(%x: tensor<2x4x8xf32>, %y: tensor<2x4x8xf32>)
    -> (tensor<2x4x8xf32>, tensor<2x4x8xf32>, tensor<2x4x8xf32>) {
  %0 = ridge.permute %x [1, 2, 0] : tensor<2x4x8xf32> to tensor<4x8x2xf32>
  %1 = ridge.permute %0 [2, 0, 1] : tensor<4x8x2xf32> to tensor<2x4x8xf32>
  %2 = ridge.reshape %x : tensor<2x4x8xf32> to tensor<64xf32>
  %3 = ridge.reshape %2 : tensor<64xf32> to tensor<2x4x8xf32>
  %4 = ridge.join %x, %y : tensor<2x4x8xf32> to tensor<2x4x8x2xf32>
  %5, %6 = ridge.split %4 : tensor<2x4x8x2xf32> to tensor<2x4x8xf32>
  return %1, %3, %6 : tensor<2x4x8xf32>, tensor<2x4x8xf32>, tensor<2x4x8xf32>
}

// CHECK-LABEL: @square_transpose_stays
// CHECK-NEXT: ridge.permute
func.func @square_transpose_stays(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %0 = ridge.permute %x [1, 0] : tensor<4x4xf32> to tensor<4x4xf32>
  return %0 : tensor<4x4xf32>
}

// CHECK-LABEL: @constant_masks
// CHECK-NEXT: %[[X:.*]] = ridge.load %arg0 : !ridge.ptr<f32>
// CHECK-NEXT: ridge.store %arg0, %arg1 : !ridge.ptr<f32>
// CHECK-NEXT: return %[[X]]
func.func @constant_masks(%p: !ridge.ptr<f32>, %fill: f32) -> f32 {
  %on = arith.constant true
  %off = arith.constant false
  %0 = ridge.load %p if %on else %fill : !ridge.ptr<f32>
  %1 = ridge.load %p if %off else %fill : !ridge.ptr<f32>
  ridge.store %p, %0 if %off : !ridge.ptr<f32>
  ridge.store %p, %1 if %on : !ridge.ptr<f32>
  return %0 : f32
}

// CHECK-LABEL: @only_positive_zero_is_the_default
// CHECK: ridge.load %arg0 if %arg1 : !ridge.ptr<f32>
// CHECK: ridge.load %arg0 if %arg1 else
func.func @only_positive_zero_is_the_default(%p: !ridge.ptr<f32>, %mask: i1) -> (f32, f32) {
  %positive = arith.constant 0.0 : f32
  %negative = arith.constant -0.0 : f32
  %0 = ridge.load %p if %mask else %positive : !ridge.ptr<f32>
  %1 = ridge.load %p if %mask else %negative : !ridge.ptr<f32>
  return %0, %1 : f32, f32
}

// CHECK-LABEL: @sum_joins_the_dot
// CHECK-NEXT: %[[DOT:.*]] = ridge.dot %arg0, %arg0, %arg1 tf32
// CHECK-NEXT: return %[[DOT]]
func.func @sum_joins_the_dot(%a: tensor<4x4xf32>, %acc: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %zero = arith.constant dense<0.0> : tensor<4x4xf32>
  %0 = ridge.dot %a, %a, %zero tf32 : tensor<4x4xf32>, tensor<4x4xf32> to tensor<4x4xf32>
  %1 = arith.addf %acc, %0 : tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}
