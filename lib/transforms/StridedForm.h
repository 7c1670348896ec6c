#pragma once

#include "lib/analysis/AxisAnalysis.h"

#include "mlir/IR/Builders.h"

namespace ridge {

/// A tile of integers or pointers as `start + sum(strides[a] * i[a]) + rest[i]`. A null value
/// stands for zero. Any integer tile has this form, if only by being all `rest`.
///
///     (first + arange)[:, None] * n + table[None, :]   =>   start first * n, strides [n, -],
///                                                           rest broadcast(table)
struct StridedForm {
  /// A scalar of the tile's element type. Null for pointers that share no base.
  mlir::Value start;
  /// Scalars of the same type, or `i64` for pointers. Null along axes of size 1.
  llvm::SmallVector<mlir::Value, 2> strides;
  /// A tile of the same shape.
  mlir::Value rest;

  bool hasStrides() const;
  bool isUniform() const { return !rest && !hasStrides(); }
};

/// Finds the strided forms of a function's tiles. The scalars of each form are built where the
/// tile is defined; those that nobody uses are left for the canonicaliser.
class StridedForms {
public:
  /// Gives the form of an op's result. Its operands must have been seen.
  void visit(mlir::Operation *op, const AxisAnalysis &facts);
  StridedForm get(mlir::Value tile) const;

private:
  llvm::DenseMap<mlir::Value, StridedForm> forms;
};

/// Applies the same `broadcast`, `reshape` or `permute` to another tile of the source's shape.
mlir::Value repeatShapeOp(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
                          mlir::Value tile);

/// For each result axis of such an op, the source axis that it continues, or -1. Nothing for a
/// reshape that splits or merges axes.
std::optional<llvm::SmallVector<int>> getSourceAxes(mlir::Operation *op);

} // namespace ridge
