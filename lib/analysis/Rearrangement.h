#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge {

/// Whether `op` only repeats or reorders the elements of one tile. It may be null.
inline bool isRearrangement(mlir::Operation *op) {
  return mlir::isa_and_present<BroadcastOp, ReshapeOp, PermuteOp>(op);
}

} // namespace ridge
