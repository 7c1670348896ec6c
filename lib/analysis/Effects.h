#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge {

/// Whether `op` is a load that is not volatile, or has no effects at all. Such ops may be repeated,
/// and may pass each other.
inline bool onlyReads(mlir::Operation *op) {
  auto load = mlir::dyn_cast<LoadOp>(op);
  return load ? !load.getIsVolatile() : mlir::isMemoryEffectFree(op);
}

} // namespace ridge
