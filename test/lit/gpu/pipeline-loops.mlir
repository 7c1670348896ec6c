// DEFINE: %{passes} = --rgpu-assign-layouts --rgpu-stage-dots --rgpu-pipeline-loops
// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure=num-stages=4 %{passes} | FileCheck %s
// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure='capability=90 num-stages=4 disable=tma' \
// RUN:   %{passes} | FileCheck %s --check-prefix=GROUPS
// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure='capability=90 num-stages=4' %{passes} \
// RUN:   | ridge-opt --rgpu-allocate-shared --rgpu-insert-barriers | FileCheck %s --check-prefix=BULK
// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure=num-stages=1 %{passes} \
// RUN:   | FileCheck %s --check-prefix=PLAIN --implicit-check-not=rgpu.copy
// RUN: ridge-opt %s %{passes} --verify-diagnostics | FileCheck %s --check-prefix=PLAIN --implicit-check-not=rgpu.copy

// CHECK-COUNT-2: rgpu.alloc 3 x 4096
// CHECK-COUNT-3: rgpu.commit
// CHECK-NEXT: rgpu.wait 2
// CHECK-COUNT-2: rgpu.read
// CHECK: scf.for
// CHECK-NOT: ridge.load
// CHECK: rgpu.mma
// CHECK-COUNT-2: rgpu.copy
// CHECK-NEXT: rgpu.commit
// CHECK-NEXT: rgpu.wait 2
// CHECK-COUNT-2: rgpu.read
// CHECK-NEXT: rgpu.mma
// CHECK: scf.yield
// CHECK-NEXT: }
// CHECK-NEXT: rgpu.wait 0

// GROUPS-COUNT-2: rgpu.alloc 4 x 4096
// GROUPS: scf.for
// GROUPS: rgpu.group_wait 1
// GROUPS: rgpu.copy
// GROUPS: scf.yield
// GROUPS-NEXT: }
// GROUPS-NEXT: rgpu.group_wait 0

// BULK: rgpu.has_maps
// BULK: scf.for
// BULK: scf.if
// BULK-COUNT-2: rgpu.rolled_load
// BULK: rgpu.mbarrier_init
// BULK: ridge.barrier
// BULK-COUNT-3: rgpu.bulk_load
// BULK: scf.for
// BULK-NOT: ridge.barrier
// BULK: rgpu.mbarrier_wait
// BULK-NOT: ridge.barrier
// BULK: rgpu.group_wait 1
// BULK: ridge.barrier
// BULK-NEXT: rgpu.bulk_load
// BULK-NOT: ridge.barrier
// BULK: rgpu.group_wait 0
// BULK-NEXT: rgpu.mbarrier_inval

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
