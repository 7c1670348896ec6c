#pragma once

#include "mlir/IR/Operation.h"

namespace ridge {

/// Whether `root` is an `Op`, or has one at any depth.
template <typename Op>
bool containsOp(mlir::Operation *root) {
  return root->walk([](Op) { return mlir::WalkResult::interrupt(); }).wasInterrupted();
}

} // namespace ridge
