// The passes of the GPU back end, which Passes.td describes.

#pragma once

#include "dialect/gpu/Ops.h"
#include "lib/gpu/Features.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Pass/Pass.h"

namespace ridge::gpu {

#define GEN_PASS_DECL
#include "lib/gpu/Passes.h.inc"

/// The options of the module that `op` is in; where it has none, those of sm_80 by default.
CompileOptions getOptions(mlir::Operation *op);
void setOptions(mlir::ModuleOp module, const CompileOptions &options);

/// Fails with an error unless every tile under `root` has a layout for the module's warps.
mlir::LogicalResult checkLayouts(mlir::Operation *root);

/// The total that allocation has left on `module`.
int64_t getSharedBytes(mlir::ModuleOp module);
int getTensorMemoryColumns(mlir::ModuleOp module);
ClusterShape getClusterShape(mlir::ModuleOp module);
void setClusterShape(mlir::ModuleOp module, ClusterShape shape);

} // namespace ridge::gpu
