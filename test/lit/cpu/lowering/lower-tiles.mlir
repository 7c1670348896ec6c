// RUN: ridge-opt %s --split-input-file --ridge-cpu-lower-tiles=vector-bits=512 --cse | FileCheck %s

!view = !ridge.view<tensor<65536xf32>>

// One nest reduces the row straight from global memory, in three zones: plain loads, masked ones,
// and none. The last ends early if it only adds zeros.
// CHECK-LABEL: ridge.kernel = "sum_of_squares"
// CHECK: scf.for {{.*}} -> (vector<64xf32>)
// CHECK:   %[[X:.*]] = llvm.load {{.*}} vector<64xf32>
// CHECK:   arith.mulf %[[X]], %[[X]]
// CHECK: scf.for {{.*}} -> (vector<64xf32>)
// CHECK:   arith.cmpi {{.*}} : vector<64xi32>
// CHECK: scf.while {{.*}} -> (vector<64xf32>, i64)
// CHECK-NOT: load
// CHECK:   arith.mulf {{.*}} : f32
// CHECK: llvm.store {{.*}} : f32
func.func @sum_of_squares(%x: !ridge.ptr<f32>, %out: !ridge.ptr<f32>, %n: i32) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i32
  %row = ridge.view %x strides [%one] from [%zero] to [%n] : !view
  %values = ridge.load %row : !view
  %squares = arith.mulf %values, %values : tensor<65536xf32>
  %sum = ridge.reduce %squares axis 0 : tensor<65536xf32> to f32 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    ridge.yield %c : f32
  }
  ridge.store %out, %sum : !ridge.ptr<f32>
  return
}

// -----

!tile = tensor<64x64xf32>
!view = !ridge.view<!tile>

// The arena holds the accumulator once, updated in place, a packed right operand, a strip of a left
// one that turns out ragged, and the table of its rows: 2 * 16384 + 12288 + 448 bytes. The 64
// right operands that it keeps take 16384 + 128 each.
// CHECK-LABEL: ridge.arena_bytes = 1102272 : i64, ridge.kernel = "matmul"
// CHECK: llvm.call @ridge.dot.6x64
// CHECK: llvm.call @ridge.dot.4x64
// CHECK: llvm.call @ridge.dot.2x64
// CHECK-NOT: llvm.call
// CHECK: llvm.func internal @ridge.dot.6x64
// CHECK-COUNT-24: llvm.intr.fmuladd{{.*}} vector<16xf32>
// CHECK-NOT: llvm.intr.fmuladd
// CHECK: llvm.return
func.func @matmul(%a: !ridge.ptr<f32>, %b: !ridge.ptr<f32>, %stride: i64, %steps: i32) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i32
  %step = arith.constant 1 : i32
  %size = arith.constant 64 : i32
  %zeros = arith.constant dense<0.0> : !tile
  %sum = scf.for %k = %zero to %steps step %step iter_args(%acc = %zeros) -> !tile : i32 {
    %next = ridge.addptr %a, %k : !ridge.ptr<f32>, i32
    %rows = ridge.view %next strides [%stride, %one] from [%zero, %zero] to [%size, %size] : !view
    %columns = ridge.view %b strides [%stride, %one] from [%zero, %zero] to [%size, %size] : !view
    %lhs = ridge.load %rows : !view
    %rhs = ridge.load %columns : !view
    %d = ridge.dot %lhs, %rhs, %acc ieee : !tile, !tile to !tile
    scf.yield %d : !tile
  }
  %out = ridge.view %a strides [%stride, %one] from [%zero, %zero] to [%size, %size] : !view
  ridge.store %out, %sum : !view
  return
}
