#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ridge::autotune {

/// Which of a kernel's ops work on its data, and which must wait for a dot.
class DataFlow {
public:
  explicit DataFlow(mlir::func::FuncOp kernel);

  /// False for the arithmetic of indices, addresses and masks.
  bool isOnData(mlir::Operation *op) const { return onData.contains(op); }
  /// Whether it comes from a dot of the block that defines it.
  bool followsDot(mlir::Value value) const { return afterDot.contains(value.getDefiningOp()); }
  /// Whether arithmetic in the block of `user` makes `operand`, as opposed to a load or a
  /// reshaping.
  bool isComputedFor(mlir::Value operand, mlir::Operation *user) const;

private:
  llvm::DenseSet<mlir::Operation *> onData, afterDot, computed;
};

} // namespace ridge::autotune
