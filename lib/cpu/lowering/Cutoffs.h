#pragma once

#include "lib/cpu/lowering/IterationPoint.h"

namespace ridge::cpu {

/// The comparisons `start + i < limit` that a nest makes of the position `i` in a row, other than
/// the bounds of its views. Each holds up to some position and no further, so most vectors need not
/// make it.
class Cutoffs {
public:
  /// None.
  Cutoffs() = default;
  Cutoffs(ProgramEmitter &program, const FusedExpression &expression, int axis, int64_t width);

  bool empty() const { return comparisons.empty(); }
  /// As i64 values: the position in `row` up to which all hold, and that from which on none does.
  mlir::Value findFirst(const IterationPoint &row) const;
  mlir::Value findLast(const IterationPoint &row) const;
  /// Tells a point that lies before the first, or after the last, what they give there.
  void decide(IterationPoint &point, bool holds) const;

private:
  /// For how many positions a comparison holds, and an i1: whether its left side wraps after those.
  std::pair<mlir::Value, mlir::Value> measure(const IterationPoint &row,
                                              const TileRef &comparison) const;

  llvm::SmallVector<TileRef> comparisons;
  int64_t width = 0;
};

} // namespace ridge::cpu
