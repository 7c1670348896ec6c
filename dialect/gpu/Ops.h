#pragma once

#include "dialect/gpu/Dialect.h"
#include "dialect/ridge/Ops.h"

#define GET_OP_CLASSES
#include "dialect/gpu/Ops.h.inc"

namespace ridge::gpu {

/// The op that made `window`.
inline WindowOp getWindow(mlir::Value window) { return window.getDefiningOp<WindowOp>(); }

/// How a load or a store of global memory is vectorised.
VectorAttr getVector(mlir::Operation *access);

/// The index bits within one vector of an access to a tile of this shape.
Bits getVectorBits(VectorAttr vector, llvm::ArrayRef<int64_t> shape);

} // namespace ridge::gpu
