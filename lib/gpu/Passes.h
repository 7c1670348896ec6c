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

/// On a module in which two blocks make up each program, and on one in which they are a pair.
inline constexpr llvm::StringLiteral kSplitAttrName = "rgpu.split", kPairAttrName = "rgpu.pair";
inline constexpr int kBlocksOfSplitProgram = 2;

/// The columns of tensor memory that a dot by `tcgen05` will take at most.
int64_t countNeededColumns(DotOp dot, const CompileOptions &options);

ClusterShape getClusterShape(mlir::ModuleOp module);
void setClusterShape(mlir::ModuleOp module, ClusterShape shape);

} // namespace ridge::gpu
