#pragma once

#include "dialect/gpu/Dialect.h"
#include "dialect/ridge/Ops.h"

#define GET_OP_CLASSES
#include "dialect/gpu/Ops.h.inc"

namespace ridge::gpu {

/// The op that made `memDesc`.
inline MemDescOp getMemDesc(mlir::Value memDesc) { return memDesc.getDefiningOp<MemDescOp>(); }

/// How a load or a store of global memory is vectorised.
VectorAttr getVector(mlir::Operation *access);

/// The index bits within one vector of an access to a tile of this shape.
Bits getVectorBits(VectorAttr vector, llvm::ArrayRef<int64_t> shape);

/// One instruction gathers or scatters this many rows.
inline constexpr int64_t kGatheredRows = 4;

/// The layout of the numbers of such rows: each lane of the first warp owns runs of four.
LinearLayout getRowLayout(int64_t rows, ThreadBlock block);

/// Whether `op` is in a role that only helps the consumers: the producer or the issuer.
bool isInHelperRole(mlir::Operation *op);

/// The warps that a kernel's roles take; 0 if it has none.
int countRoleWarps(mlir::func::FuncOp kernel);

/// The registers with which each thread starts, if the kernel's roles share them out.
std::optional<int> getLaunchRegisters(mlir::func::FuncOp kernel);

} // namespace ridge::gpu
