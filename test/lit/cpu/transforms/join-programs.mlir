// RUN: ridge-opt %s --ridge-cpu-join-programs | FileCheck %s

!pointers = tensor<32x!ridge.ptr<f32>>

// Each program walks down a column of 32 floats, and the next one's column lies beside it.
// CHECK-LABEL: @columns
// CHECK: %[[START:.*]] = arith.muli
// CHECK: %[[COUNT:[a-z0-9]*]], %{{.*}} = rcpu.join_programs %[[START]] : i32
// CHECK-SAME: firstSteps = array<i64: 32>, limits = array<i64: 32, 1>
// CHECK: arith.muli %[[COUNT]], %c32
// CHECK: ridge.store {{.*}} if {{.*}} : tensor<1024x!ridge.ptr<f32>>
func.func @columns(%out: !ridge.ptr<f32>, %height: i32, %pitch: i32) {
  %zero = arith.constant 0 : i32
  %block = arith.constant 32 : i32
  %ones = arith.constant dense<1.0> : tensor<32xf32>
  %id = ridge.program_id 0
  %start = arith.muli %id, %block : i32
  %starts = ridge.splat %start : tensor<32xi32>
  %range = ridge.arange : tensor<32xi32>
  %columns = arith.addi %starts, %range : tensor<32xi32>
  scf.for %offset = %zero to %height step %pitch : i32 {
    %row = ridge.addptr %out, %offset : !ridge.ptr<f32>, i32
    %rows = ridge.splat %row : !pointers
    %at = ridge.addptr %rows, %columns : !pointers, tensor<32xi32>
    ridge.store %at, %ones : !pointers
  }
  return
}

// The value counts from the block's own start, so a wider block would store other values.
// CHECK-LABEL: @local_positions
// CHECK-NOT: rcpu.join_programs
func.func @local_positions(%out: !ridge.ptr<f32>, %height: i32, %pitch: i32) {
  %zero = arith.constant 0 : i32
  %block = arith.constant 32 : i32
  %id = ridge.program_id 0
  %start = arith.muli %id, %block : i32
  %starts = ridge.splat %start : tensor<32xi32>
  %range = ridge.arange : tensor<32xi32>
  %columns = arith.addi %starts, %range : tensor<32xi32>
  %values = arith.sitofp %range : tensor<32xi32> to tensor<32xf32>
  scf.for %offset = %zero to %height step %pitch : i32 {
    %row = ridge.addptr %out, %offset : !ridge.ptr<f32>, i32
    %rows = ridge.splat %row : !pointers
    %at = ridge.addptr %rows, %columns : !pointers, tensor<32xi32>
    ridge.store %at, %values : !pointers
  }
  return
}

// Nothing can be joined, but programs along axis 1 write neighbouring rows.
// CHECK-LABEL: @heads
// CHECK-SAME: rcpu.fastest_axis = 1
func.func @heads(%out: !ridge.ptr<f32>, %heads: i32, %width: i32, %value: f32) {
  %token = ridge.program_id 0
  %head = ridge.program_id 1
  %first = arith.muli %token, %heads : i32
  %row = arith.addi %first, %head : i32
  %offset = arith.muli %row, %width : i32
  %at = ridge.addptr %out, %offset : !ridge.ptr<f32>, i32
  ridge.store %at, %value : !ridge.ptr<f32>
  return
}
