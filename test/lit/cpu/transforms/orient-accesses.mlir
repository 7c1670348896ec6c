// RUN: ridge-opt %s --ridge-cpu-orient-accesses | FileCheck %s

!in = !ridge.view<tensor<8x32xf16>>
!out = !ridge.view<tensor<8x32xf32>>

// Between a column-major load and a column-major store, the permutes cancel.
// CHECK-LABEL: @cancel
// CHECK-NOT: ridge.permute
// CHECK: ridge.view %arg0 strides{{ ?}}[%arg2, %c1_i64] {{.*}} to{{ ?}}[%arg3, %c8_i32] : !ridge.view<tensor<32x8xf16>>
// CHECK-NOT: ridge.permute
// CHECK: arith.extf {{.*}} to tensor<32x8xf32>
// CHECK-NOT: ridge.permute
// CHECK: ridge.store
func.func @cancel(%x: !ridge.ptr<f16>, %y: !ridge.ptr<f32>, %stride: i64, %n: i32) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i32
  %rows = arith.constant 8 : i32
  %from = ridge.view %x strides [%one, %stride] from [%zero, %zero] to [%rows, %n] : !in
  %to = ridge.view %y strides [%one, %stride] from [%zero, %zero] to [%rows, %n] : !out
  %half = ridge.load %from : !in
  %wide = arith.extf %half : tensor<8x32xf16> to tensor<8x32xf32>
  ridge.store %to, %wide : !out
  return
}

// CHECK-LABEL: @transpose
// CHECK: %[[TILE:.*]] = ridge.load {{.*}} : !ridge.view<tensor<32x8xf32>>
// CHECK: %[[TURNED:.*]] = ridge.permute %[[TILE]] [1, 0]
// CHECK: ridge.store %{{.*}}, %[[TURNED]] : !ridge.view<tensor<8x32xf32>>
func.func @transpose(%x: !ridge.ptr<f32>, %y: !ridge.ptr<f32>, %stride: i64, %m: i32, %n: i32) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i32
  %from = ridge.view %x strides [%one, %stride] from [%zero, %zero] to [%m, %n] : !out
  %to = ridge.view %y strides [%stride, %one] from [%zero, %zero] to [%m, %n] : !out
  %tile = ridge.load %from : !out
  ridge.store %to, %tile : !out
  return
}

// A sum along the axis that memory does not run along needs no transposition.
// CHECK-LABEL: @accumulate
// CHECK-NOT: ridge.permute
// CHECK: scf.for {{.*}} -> (tensor<32x8xf32>)
// CHECK-NOT: ridge.permute
// CHECK: ridge.reduce {{.*}} axis 0 : tensor<32x8xf32> to tensor<8xf32>
func.func @accumulate(%x: !ridge.ptr<f32>, %stride: i64, %m: i32, %n: i32) -> tensor<8xf32> {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i32
  %zeros = arith.constant dense<0.0> : tensor<8x32xf32>
  %from = ridge.view %x strides [%one, %stride] from [%zero, %zero] to [%m, %n] : !out
  %all = scf.for %i = %zero to %m step %n iter_args(%total = %zeros) -> tensor<8x32xf32> : i32 {
    %tile = ridge.load %from : !out
    %next = arith.addf %total, %tile : tensor<8x32xf32>
    scf.yield %next : tensor<8x32xf32>
  }
  %sums = ridge.reduce %all axis 1 : tensor<8x32xf32> to tensor<8xf32> {
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    ridge.yield %sum : f32
  }
  return %sums : tensor<8xf32>
}
