// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-assign-layouts --rgpu-stage-dots | FileCheck %s
// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure=capability=90 --rgpu-assign-layouts \
// RUN:   --rgpu-stage-dots | FileCheck %s --check-prefix=WGMMA
// RUN: ridge-opt %S/Inputs/matmul.mlir --rgpu-configure=disable=tensor-cores --rgpu-assign-layouts \
// RUN:   --rgpu-stage-dots | FileCheck %s --check-prefix=FMA
// RUN: not ridge-opt %S/Inputs/matmul.mlir --rgpu-stage-dots 2>&1 | FileCheck %s --check-prefix=ERROR

// CHECK: %[[A:.+]] = rgpu.local_alloc 1 x 4096 align 128
// CHECK-COUNT-2: rgpu.local_store
// CHECK: rgpu.memdesc %[[A]] as #{{.*}} at 0 : <tensor<64x16xf16>>
// CHECK: rgpu.memdesc %[[A]] as #{{.*}} at 16 : <tensor<64x16xf16>>
// CHECK-COUNT-2: rgpu.local_load
// CHECK-NEXT: rgpu.mma
// CHECK-NEXT: rgpu.mma
// CHECK-NEXT: scf.yield

// WGMMA-COUNT-2: rgpu.local_alloc 1 x 4096 align 1024
// WGMMA-NOT: rgpu.local_load
// WGMMA: %[[SUM:.+]] = rgpu.async_dot
// WGMMA-NEXT: rgpu.dot_wait 0 %[[SUM]]

// FMA-COUNT-4: ridge.dot {{.*}} tensor<64x8xf16, #{{.*}}>, tensor<8x64xf16

// ERROR: run --rgpu-assign-layouts first
