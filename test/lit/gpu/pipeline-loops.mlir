// DEFINE: %{passes} = --rgpu-assign-layouts --rgpu-stage-dots --rgpu-pipeline-loops
// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure=num-stages=4 %{passes} | FileCheck %s
// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure='capability=90 num-stages=4 disable=tma' \
// RUN:   %{passes} | FileCheck %s --check-prefix=WGMMA
// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure='capability=90 num-stages=4' %{passes} \
// RUN:   | ridge-opt --rgpu-allocate-shared --rgpu-insert-barriers | FileCheck %s --check-prefix=TMA
// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure=num-stages=1 %{passes} \
// RUN:   | FileCheck %s --check-prefix=PLAIN --implicit-check-not=rgpu.async_copy
// RUN: ridge-opt %s %{passes} --verify-diagnostics | FileCheck %s --check-prefix=PLAIN --implicit-check-not=rgpu.async_copy

// CHECK-COUNT-2: rgpu.local_alloc 3 x 4096
// CHECK-COUNT-3: rgpu.async_commit
// CHECK-NEXT: rgpu.async_wait 2
// CHECK-COUNT-2: rgpu.local_load
// CHECK: scf.for
// CHECK-NOT: ridge.load
// CHECK: rgpu.mma
// CHECK-COUNT-2: rgpu.async_copy
// CHECK-NEXT: rgpu.async_commit
// CHECK-NEXT: rgpu.async_wait 2
// CHECK-COUNT-2: rgpu.local_load
// CHECK-NEXT: rgpu.mma
// CHECK: scf.yield
// CHECK-NEXT: }
// CHECK-NEXT: rgpu.async_wait 0

// WGMMA-COUNT-2: rgpu.local_alloc 4 x 4096
// WGMMA: scf.for
// WGMMA: rgpu.dot_wait 1
// WGMMA: rgpu.async_copy
// WGMMA: scf.yield
// WGMMA-NEXT: }
// WGMMA-NEXT: rgpu.dot_wait 0

// TMA: rgpu.has_tensor_maps
// TMA: scf.for
// TMA: scf.if
// TMA-COUNT-2: rgpu.fallback_load
// TMA: rgpu.mbarrier_init
// TMA: ridge.barrier
// TMA-COUNT-3: rgpu.tma_load
// TMA: scf.for
// TMA-NOT: ridge.barrier
// TMA: rgpu.mbarrier_wait
// TMA-NOT: ridge.barrier
// TMA: rgpu.dot_wait 1
// TMA: ridge.barrier
// TMA-NEXT: rgpu.tma_load
// TMA-NOT: ridge.barrier
// TMA: rgpu.dot_wait 0
// TMA-NEXT: rgpu.mbarrier_inval

// PLAIN: scf.for
// PLAIN: ridge.load

func.func @declined(%p: !ridge.ptr<f32> {ridge.divisibility = 16 : i32},
                    %q: !ridge.ptr<f32> {ridge.divisibility = 16 : i32}, %n: i32) {
  %0 = arith.constant 0 : i32
  %1 = arith.constant 1 : i32
  %unit = arith.constant 1 : i64
  %ones = arith.constant dense<1.0> : tensor<128xf32>
  %written = ridge.view %p strides [%unit] from [%0] to [%n] : !ridge.view<tensor<128xf32>>
  %padded = ridge.view %q strides [%unit] from [%0] to [%n] : !ridge.view<tensor<128xf32>>
  scf.for %i = %0 to %n step %1 : i32 {
    // expected-remark @below {{not pipelined: the loop may write what it reads}}
    %x = ridge.load %written : !ridge.view<tensor<128xf32>>
    // expected-remark @below {{not pipelined: a copy can only fill with zeros}}
    %y = ridge.load %padded else %ones : !ridge.view<tensor<128xf32>>
    %sum = arith.addf %x, %y : tensor<128xf32>
    ridge.store %written, %sum : !ridge.view<tensor<128xf32>>
  } {ridge.num_stages = 3 : i32}
  return
}
