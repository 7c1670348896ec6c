// RUN: ridge-opt %S/Inputs/matmul.mlir --ridge-to-nvvm='target=sm_80 num-warps=4 num-stages=3' \
// RUN:   --mlir-print-debuginfo | ridge-translate --to-ptx > %t.ptx
// RUN: FileCheck %s < %t.ptx
// RUN: %if ptxas %{ ptxas --gpu-name sm_80 %t.ptx -o %t.cubin %}
// RUN: ridge-opt %S/Inputs/matmul.mlir --ridge-to-nvvm=target=sm_90 | ridge-translate --to-ptx \
// RUN:   | FileCheck %s --check-prefix=HOPPER
// RUN: not ridge-translate %S/Inputs/matmul.mlir --to-ptx 2>&1 | FileCheck %s --check-prefix=UNLOWERED
// RUN: ridge-opt %S/Inputs/matmul.mlir --ridge-to-cpu | not ridge-translate --to-ptx 2>&1 | FileCheck %s --check-prefix=UNLOWERED
// RUN: ridge-opt %s --ridge-to-nvvm > %t.mlir
// RUN: not env RIDGE_LIBDEVICE=%t.missing ridge-translate %t.mlir --to-ptx 2>&1 \
// RUN:   | FileCheck %s --check-prefix=MISSING

// CHECK: .version 7.5
// CHECK-NEXT: .target sm_80
// CHECK: .entry matmul(
// CHECK-COUNT-4: .param
// CHECK-NEXT: )
// CHECK-NEXT: .reqntid 128
// CHECK: .loc 1 19
// CHECK: cp.async.cg.shared.global
// CHECK: ldmatrix.sync.aligned.m8n8.x4.trans
// CHECK: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
// CHECK: st.global.v4.b32

// HOPPER: .version 8.0
// HOPPER-NEXT: .target sm_90a
// HOPPER: wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16

// UNLOWERED: error: the module is not the output of --ridge-to-nvvm

// MISSING: error: 'sinf' needs libdevice, which is missing
func.func @sine(%p: !ridge.ptr<f32>, %x: f32) {
  %y = math.sin %x : f32
  ridge.store %p, %y : !ridge.ptr<f32>
  return
}
