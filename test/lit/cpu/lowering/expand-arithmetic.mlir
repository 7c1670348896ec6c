// RUN: ridge-opt %s --ridge-cpu-expand-arithmetic=vector-math=false --cse --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @inline
// CHECK-NOT: {{math.exp|llvm.call @}}
// CHECK: llvm.intr.fmuladd
// CHECK-NOT: {{math.exp|llvm.call @}}
// CHECK: llvm.return
llvm.func @inline(%x: vector<8xf32>) -> vector<8xf32> {
  %y = math.exp %x : vector<8xf32>
  llvm.return %y : vector<8xf32>
}

// CHECK-LABEL: @library
// CHECK: scf.for
// CHECK: llvm.call @tan(
llvm.func @library(%x: vector<4xf64>) -> vector<4xf64> {
  // expected-remark @+1 {{has no vector form}}
  %y = math.tan %x : vector<4xf64>
  llvm.return %y : vector<4xf64>
}

// CHECK-LABEL: @division
// CHECK: %[[IS_ZERO:.*]] = arith.cmpi eq, %arg1, %c0
// CHECK: %[[DIVISOR:.*]] = arith.select %[[IS_ZERO]], %c1{{.*}}, %arg1
// CHECK: arith.divui %arg0, %[[DIVISOR]]
llvm.func @division(%a: i32, %b: i32) -> i32 {
  %q = arith.divui %a, %b : i32
  llvm.return %q : i32
}
