#pragma once

#include "dialect/ridge/Ops.h"

#include "llvm/ADT/MapVector.h"

namespace ridge::gpu {

/// Computes one half of some tiles anew, from the halves of their operands, so that whatever only
/// the other half needs becomes dead. It works on tiles of pointers, before they become views.
class Halves {
public:
  /// `part` is an `i32` that is 0 for the lower half and 1 for the upper.
  /// Dots are halved along their rows, or else only along their columns.
  Halves(mlir::Value part, bool splitsColumns) : part(part), splitsColumns(splitsColumns) {}

  /// The half of `tile` along `axis`; a scalar is its own. Check `finish` before using it.
  mlir::Value of(mlir::Value tile, int axis);

  /// Gives loops and branches the results that `of` has added. If it returns false, some op mixes
  /// positions along its axis, and the kernel must be thrown away.
  bool finish();

private:
  mlir::Value ofOp(mlir::OpResult tile, int axis, mlir::RankedTensorType half);
  mlir::Value ofLoop(mlir::scf::ForOp loop, mlir::Value tile, int axis);
  /// Has each region of `op` yield the half of its operand `number` too, and stands in for the
  /// result until there is one.
  mlir::Value addResult(mlir::Operation *op, unsigned number, int axis);

  mlir::Value part;
  bool splitsColumns;
  bool hasFailed = false;
  llvm::DenseMap<std::pair<mlir::Value, int>, mlir::Value> halves;
  llvm::MapVector<mlir::Operation *, llvm::SmallVector<mlir::Value>> addedResults;
};

} // namespace ridge::gpu
