// RUN: ridge-opt %s --ridge-carry-offsets --canonicalize | FileCheck %s

!pointers = tensor<64x!ridge.ptr<f32>>

// CHECK-LABEL: @nested_loops_and_a_branch
// CHECK: scf.for {{.*}} iter_args(%[[OUTER:.*]] = %c0_i64) -> (i64)
// CHECK:   scf.for {{.*}} iter_args(%{{.*}} = %c0_i64) -> (i64)
// CHECK:     ridge.store
// CHECK:   arith.select %arg3, %{{.*}}, %c0_i64
func.func @nested_loops_and_a_branch(%first: !pointers, %x: tensor<64xf32>, %n: i32, %skip: i1) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %step = ridge.splat %n : tensor<64xi32>
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%row = %first) -> !pointers : i32 {
    %end = scf.for %j = %c0 to %n step %c1 iter_args(%p = %row) -> !pointers : i32 {
      %aligned = ridge.assume %p {divisibility = array<i64: 16>} : !pointers
      ridge.store %aligned, %x : !pointers
      %next = ridge.addptr %aligned, %step : !pointers, tensor<64xi32>
      scf.yield %next : !pointers
    }
    %after = scf.if %skip -> !pointers {
      %gap = arith.constant dense<8> : tensor<64xi32>
      %further = ridge.addptr %end, %gap : !pointers, tensor<64xi32>
      scf.yield %further : !pointers
    } else {
      scf.yield %end : !pointers
    }
    scf.yield %after : !pointers
  }
  return
}

// CHECK-LABEL: @while_counting_down
// CHECK: %[[OFFSET:.*]] = scf.while (%{{.*}} = %c0_i32) : (i32) -> i32
// CHECK: %[[SPLAT:.*]] = ridge.splat %[[OFFSET]]
// CHECK: arith.addi %arg0, %[[SPLAT]]
func.func @while_counting_down(%first: tensor<64xi32>, %flag: !ridge.ptr<i32>) -> tensor<64xi32> {
  %c0 = arith.constant 0 : i32
  %step = arith.constant dense<64> : tensor<64xi32>
  %last = scf.while (%i = %first) : (tensor<64xi32>) -> tensor<64xi32> {
    %value = ridge.load volatile %flag : !ridge.ptr<i32>
    %go = arith.cmpi ne, %value, %c0 : i32
    scf.condition(%go) %i : tensor<64xi32>
  } do {
  ^bb0(%i: tensor<64xi32>):
    %next = arith.subi %i, %step : tensor<64xi32>
    scf.yield %next : tensor<64xi32>
  }
  return %last : tensor<64xi32>
}

// CHECK-LABEL: @uneven_steps_stay
// CHECK: scf.for {{.*}} -> (tensor<64x!ridge.ptr<f32>>)
func.func @uneven_steps_stay(%first: !pointers, %steps: tensor<64xi32>, %n: i32) -> !pointers {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%p = %first) -> !pointers : i32 {
    %next = ridge.addptr %p, %steps : !pointers, tensor<64xi32>
    scf.yield %next : !pointers
  }
  return %last : !pointers
}
