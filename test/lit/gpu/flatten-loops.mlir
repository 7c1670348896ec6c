// RUN: ridge-opt %s --rgpu-flatten-loops --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @flattened
// CHECK: scf.if
// CHECK: scf.for {{.*}} : i64 {
// CHECK-NOT: scf.for
// CHECK: ridge.load
// CHECK-NOT: scf.for
// CHECK: scf.if
// CHECK: ridge.store
// CHECK: } else {
// CHECK: scf.for
// CHECK-NOT: ridge.load
// CHECK: ridge.store
func.func @flattened(%x: !ridge.ptr<i32>, %out: !ridge.ptr<i32>, %tiles: i32, %steps: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  scf.for %tile = %zero to %tiles step %one : i32 {
    %sum = scf.for %k = %zero to %steps step %one iter_args(%total = %tile) -> i32 : i32 {
      %term = ridge.load %x : !ridge.ptr<i32>
      %next = arith.addi %total, %term : i32
      scf.yield %next : i32
    }
    ridge.store %out, %sum : !ridge.ptr<i32>
  } {ridge.flatten}
  return
}

// CHECK-LABEL: @triangular
func.func @triangular(%out: !ridge.ptr<i32>, %tiles: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  // expected-remark @+1 {{flatten has no effect: the bounds of the inner loop change}}
  scf.for %tile = %zero to %tiles step %one : i32 {
    scf.for %k = %zero to %tile step %one : i32 {
      ridge.store %out, %k : !ridge.ptr<i32>
    }
  } {ridge.flatten}
  return
}
