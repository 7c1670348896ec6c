// RUN: ridge-opt %s --ridge-cpu-unroll-accumulations | FileCheck %s

// CHECK-LABEL: @long_row
// CHECK:         %[[MOST:.*]] = scf.for {{.*}} to %[[END:.*]] step
// CHECK-COUNT-4:   arith.addf
// CHECK:         scf.for %{{.*}} = %[[END]] to {{.*}} iter_args(%{{.*}} = %[[MOST]])
// CHECK:           arith.addf
// CHECK-NEXT:      scf.yield
func.func @long_row(%x: !ridge.ptr<f32>, %n: i32) -> tensor<256xf32> {
  %zeros = arith.constant dense<0.0> : tensor<256xf32>
  %zero = arith.constant 0 : i32
  %step = arith.constant 256 : i32
  %one = arith.constant 1 : i64
  %total = scf.for %k = %zero to %n step %step iter_args(%before = %zeros) -> tensor<256xf32> : i32 {
    %first = ridge.addptr %x, %k : !ridge.ptr<f32>, i32
    %view = ridge.view %first strides[%one] from[%zero] to[%step] : !ridge.view<tensor<256xf32>>
    %row = ridge.load %view : !ridge.view<tensor<256xf32>>
    %after = arith.addf %before, %row : tensor<256xf32>
    scf.yield %after : tensor<256xf32>
  }
  return %total : tensor<256xf32>
}
