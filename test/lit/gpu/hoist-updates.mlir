// RUN: ridge-opt %s --rgpu-hoist-updates | FileCheck %s

// The first update moves, with its product. The second needs the reduction.
// CHECK-LABEL: @updates
// CHECK: ridge.load
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK-NEXT: ridge.reduce
// CHECK: ridge.splat
// CHECK-NEXT: arith.subf
func.func @updates(%at: tensor<128x!ridge.ptr<f32>>, %start: tensor<128xf32>, %n: i32) {
  scf.for %i = %n to %n step %n iter_args(%squares = %start, %rest = %start)
      -> (tensor<128xf32>, tensor<128xf32>) : i32 {
    %x = ridge.load %at : tensor<128x!ridge.ptr<f32>>
    %sum = ridge.reduce %x axis 0 : tensor<128xf32> to f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      ridge.yield %c : f32
    }
    %wide = ridge.splat %sum : tensor<128xf32>
    %less = arith.subf %rest, %wide : tensor<128xf32>
    %square = arith.mulf %x, %x : tensor<128xf32>
    %more = arith.addf %squares, %square : tensor<128xf32>
    scf.yield %more, %less : tensor<128xf32>, tensor<128xf32>
  }
  return
}
