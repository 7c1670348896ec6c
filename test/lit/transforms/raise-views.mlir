// RUN: ridge-opt %s --ridge-raise-views --canonicalize --cse --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @range_mask
// CHECK-SAME: (%[[X:.*]]: !ridge.ptr<f32>, %[[START:.*]]: i32, %[[N:.*]]: i32)
// CHECK-DAG: %[[WIDE:.*]] = arith.extsi %[[START]]
// CHECK-DAG: %[[BASE:.*]] = ridge.addptr %[[X]], %[[WIDE]]
// CHECK-DAG: %[[END:.*]] = arith.maxsi %[[N]], %[[START]]
// CHECK-DAG: %[[ROOM:.*]] = arith.subi %[[END]], %[[START]]
// CHECK-DAG: %[[UPPER:.*]] = arith.minui %[[ROOM]], %c64_i32
// CHECK: %[[VIEW:.*]] = ridge.view %[[BASE]] strides[%c1_i64] from[%c0_i32] to[%[[UPPER]]]
// CHECK-NEXT: ridge.load %[[VIEW]] : !ridge.view<tensor<64xf32>>
func.func @range_mask(%x: !ridge.ptr<f32>, %start: i32, %n: i32) -> tensor<64xf32> {
  %lanes = ridge.arange : tensor<64xi32>
  %starts = ridge.splat %start : tensor<64xi32>
  %i = arith.addi %starts, %lanes : tensor<64xi32>
  %ends = ridge.splat %n : tensor<64xi32>
  %inside = arith.cmpi slt, %i, %ends : tensor<64xi32>
  %bases = ridge.splat %x : tensor<64x!ridge.ptr<f32>>
  %p = ridge.addptr %bases, %i : tensor<64x!ridge.ptr<f32>>, tensor<64xi32>
  %0 = ridge.load %p if %inside : tensor<64x!ridge.ptr<f32>>
  return %0 : tensor<64xf32>
}

// Gathered rows stay in the offsets and their mask in the mask; the columns become a stride.
// CHECK-LABEL: @gathered_rows
// CHECK: %[[ROWS:.*]] = ridge.broadcast %arg1
// CHECK: %[[VIEW:.*]] = ridge.view %arg0 strides[%c0_i64, %c1_i64] from[%c0_i32, %c0_i32] to[%c4_i32, %c8_i32] offsets %[[ROWS]]
// CHECK-NEXT: ridge.load %[[VIEW]] if %arg2
func.func @gathered_rows(%x: !ridge.ptr<f32>, %rows: tensor<4x1xi32>, %real: tensor<4x8xi1>)
    -> tensor<4x8xf32> {
  %0 = ridge.arange : tensor<8xi32>
  %1 = ridge.reshape %0 : tensor<8xi32> to tensor<1x8xi32>
  %2 = ridge.broadcast %1 : tensor<1x8xi32> to tensor<4x8xi32>
  %3 = ridge.broadcast %rows : tensor<4x1xi32> to tensor<4x8xi32>
  %4 = arith.addi %3, %2 : tensor<4x8xi32>
  %5 = ridge.splat %x : tensor<4x8x!ridge.ptr<f32>>
  %6 = ridge.addptr %5, %4 : tensor<4x8x!ridge.ptr<f32>>, tensor<4x8xi32>
  %7 = ridge.load %6 if %real : tensor<4x8x!ridge.ptr<f32>>
  return %7 : tensor<4x8xf32>
}

// CHECK-LABEL: @two_bases
// CHECK-NOT: ridge.view
func.func @two_bases(%x: !ridge.ptr<f32>, %y: !ridge.ptr<f32>, %which: tensor<8xi1>)
    -> tensor<8xf32> {
  %0 = ridge.splat %x : tensor<8x!ridge.ptr<f32>>
  %1 = ridge.splat %y : tensor<8x!ridge.ptr<f32>>
  %2 = arith.select %which, %0, %1 : tensor<8xi1>, tensor<8x!ridge.ptr<f32>>
  // expected-remark @+1 {{do not come from one base pointer}}
  %3 = ridge.load %2 : tensor<8x!ridge.ptr<f32>>
  return %3 : tensor<8xf32>
}
