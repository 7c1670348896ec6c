// RUN: ridge-opt %s --rgpu-assign-layouts --rgpu-separate-edges | FileCheck %s

// CHECK-LABEL: @alternating
// CHECK: scf.if
// CHECK-COUNT-2: ridge.load {{.*}}length = 4, uniform = 4
// CHECK: ridge.store {{.*}}length = 4, uniform = 4
// CHECK: else
// CHECK-COUNT-2: ridge.load {{.*}}length = 1, uniform = 1
// CHECK: ridge.store {{.*}}length = 1, uniform = 1
func.func @alternating(%p: !ridge.ptr<f32> {ridge.divisibility = 16 : i32},
                       %q: !ridge.ptr<f32> {ridge.divisibility = 16 : i32},
                       %start: i32, %n: i32) {
  %0 = arith.constant 0 : i32
  %512 = arith.constant 512 : i32
  %unit = arith.constant 1 : i64
  %limit = arith.maxsi %n, %start : i32
  %room = arith.subi %limit, %start : i32
  %end = arith.minui %room, %512 : i32
  %first = ridge.view %p strides [%unit] from [%0] to [%end] : !ridge.view<tensor<512xf32>>
  %second = ridge.view %q strides [%unit] from [%0] to [%end] : !ridge.view<tensor<512xf32>>
  %x = ridge.load %first : !ridge.view<tensor<512xf32>>
  %square = arith.mulf %x, %x : tensor<512xf32>
  %y = ridge.load %second : !ridge.view<tensor<512xf32>>
  %sum = arith.addf %square, %y : tensor<512xf32>
  ridge.store %first, %sum : !ridge.view<tensor<512xf32>>
  return
}

// Both loads have started before either is needed.
// CHECK-LABEL: @together
// CHECK-NOT: scf.if
func.func @together(%p: !ridge.ptr<f32> {ridge.divisibility = 16 : i32},
                    %q: !ridge.ptr<f32> {ridge.divisibility = 16 : i32},
                    %start: i32, %n: i32) {
  %0 = arith.constant 0 : i32
  %512 = arith.constant 512 : i32
  %unit = arith.constant 1 : i64
  %limit = arith.maxsi %n, %start : i32
  %room = arith.subi %limit, %start : i32
  %end = arith.minui %room, %512 : i32
  %first = ridge.view %p strides [%unit] from [%0] to [%end] : !ridge.view<tensor<512xf32>>
  %second = ridge.view %q strides [%unit] from [%0] to [%end] : !ridge.view<tensor<512xf32>>
  %x = ridge.load %first : !ridge.view<tensor<512xf32>>
  %y = ridge.load %second : !ridge.view<tensor<512xf32>>
  %sum = arith.addf %x, %y : tensor<512xf32>
  ridge.store %first, %sum : !ridge.view<tensor<512xf32>>
  return
}
