// RUN: ridge-opt %s --ridge-cpu-delay-stores | FileCheck %s

!pointer = !ridge.ptr<f32>
!view = !ridge.view<tensor<64xf32>>

// The first scalar stays, since the load might see it. The other two keep their order.
// CHECK-LABEL: @statistics
// CHECK: ridge.store %arg2, %arg5 :
// CHECK: ridge.load
// CHECK: ridge.store {{.*}} : !ridge.view
// CHECK-NEXT: ridge.store %arg3, %arg5 {rcpu.delayed}
// CHECK-NEXT: ridge.store %arg4, %arg5 {rcpu.delayed}
func.func @statistics(%x: !pointer, %out: !pointer, %a: !pointer, %b: !pointer, %c: !pointer, %value: f32) {
  %one = arith.constant 1 : i64
  %zero = arith.constant 0 : i32
  %size = arith.constant 64 : i32
  %from = ridge.view %x strides [%one] from [%zero] to [%size] : !view
  %to = ridge.view %out strides [%one] from [%zero] to [%size] : !view
  ridge.store %a, %value : !pointer
  %row = ridge.load %from : !view
  ridge.store %b, %value : !pointer
  ridge.store %c, %value : !pointer
  ridge.store %to, %row : !view
  return
}
