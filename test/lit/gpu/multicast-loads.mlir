// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure='capability=90 num-warps=8' \
// RUN:   --rgpu-choose-specialisation=every-loop --rgpu-assign-layouts --rgpu-stage-dots \
// RUN:   --rgpu-specialise-warps --rgpu-multicast-loads=size=4 | ridge-opt | FileCheck %s
// RUN: ridge-opt %s --rgpu-configure=capability=90 --rgpu-multicast-loads --verify-diagnostics

// CHECK: rgpu.cluster_size = 4
// CHECK: %[[MAILBOX:[0-9]+]] = rgpu.local_alloc 1 x 288 align 16
// CHECK-NEXT: rgpu.cluster_join 4 along 0 through %[[MAILBOX]] for 2
// CHECK-NEXT: rgpu.role warps 1 from 8
// CHECK: rgpu.tma_load
// CHECK: rgpu.cluster_leave %[[MAILBOX]]
// CHECK-NEXT: }
// CHECK-NEXT: rgpu.role warps 8 from 0
// CHECK-NOT: rgpu.cluster

// expected-remark @+1 {{num_ctas has no effect: no loop with a dot has a producer}}
func.func @no_producer() {
  return
}
