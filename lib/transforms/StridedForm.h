#pragma once

#include "lib/analysis/AxisAnalysis.h"

#include "mlir/IR/Builders.h"

namespace ridge {

/// A sum in 32 bits wraps, and the sum of its parts in 64 bits does not. So where a stride is
/// widened without proof, the form holds only until the narrow sum wraps along that axis.
enum class Risk : uint8_t {
  None,
  /// A small constant stride, which wraps only at the very end of the 32-bit range.
  Run,
  /// Any other stride. Where it wraps, neighbouring elements lie 2^31 or more apart.
  Leap,
  /// Several strides, whose leaps might cancel.
  Compound,
};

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
  /// For each axis; it may be empty if there are none.
  llvm::SmallVector<Risk, 2> risks;
  /// The start and the span of each run of evenly spaced indices that is taken not to wrap.
  llvm::SmallVector<std::pair<mlir::Value, int64_t>, 2> runs;

  Risk getRisk(unsigned axis) const { return risks.empty() ? Risk::None : risks[axis]; }
  /// The one axis along which the tile counts up, and its step, if that is a small constant and the
  /// tile does nothing else.
  std::optional<std::pair<unsigned, int64_t>> getCounting() const;
  /// If the tile counts, notes that it is taken not to wrap.
  void addRun(llvm::ArrayRef<int64_t> shape);
  bool hasStrides() const;
  bool isUniform() const { return !rest && !hasStrides(); }
};

/// Finds the strided forms of a function's tiles. The scalars of each form are built where the
/// tile is defined; those that nobody uses are left for the canonicaliser.
class StridedForms {
public:
  /// A stride that would be riskier than `tolerated` to widen goes into the rest instead.
  explicit StridedForms(Risk tolerated) : tolerated(tolerated) {}

  /// Gives the form of an op's result. Its operands must have been seen.
  void visit(mlir::Operation *op, const AxisAnalysis &facts);
  StridedForm get(mlir::Value tile) const;

private:
  Risk tolerated;
  llvm::DenseMap<mlir::Value, StridedForm> forms;
};

/// The form of a 32-bit `tile` once it is extended to 64 bits, given its `form` before. A signed
/// tile's rest stays narrow, and is to be sign-extended.
StridedForm widen(mlir::ImplicitLocOpBuilder &builder, mlir::Value tile, StridedForm form,
                  bool isSigned, const AxisAnalysis &facts, Risk tolerated);

/// Whether each line along `axis` counts up from a multiple of its length, and so cannot wrap.
bool isAlignedRun(mlir::Value tile, unsigned axis, const AxisAnalysis &facts);
/// Whether lines that count up along `axis` cannot wrap: they are aligned, or their sum says `nsw`.
bool isUnbrokenRun(mlir::Value tile, unsigned axis, const AxisAnalysis &facts);

/// Applies the same `broadcast`, `reshape` or `permute` to another tile of the source's shape.
mlir::Value repeatShapeOp(mlir::ImplicitLocOpBuilder &builder, mlir::Operation *op,
                          mlir::Value tile);

/// For each result axis of such an op, the source axis that it continues, or -1. Nothing for a
/// reshape that splits or merges axes.
std::optional<llvm::SmallVector<int>> getSourceAxes(mlir::Operation *op);

} // namespace ridge
