#pragma once

#include "lib/cpu/planning/FusionPlan.h"

#include "mlir/IR/Dominance.h"

namespace ridge::cpu {

/// For each axis, an i32 scalar of the kernel from which on no element matters; null for none.
using Limits = llvm::SmallVector<mlir::Value, 4>;

/// The meet of the analysis: keeps a limit that both have, or that both are a minimum of.
void meet(Limits &limits, const Limits &other);

/// A backward analysis of demanded elements. The *padding* of a tile is the part that can reach no
/// store, because the stores' masks cut it off, as for `cols >= n` in a row of 1000 held in a block
/// of 1024. Nothing needs to compute it, so it may hold anything.
///
/// Limits flow backwards from the upper bounds of stores' views, through every op that does not mix
/// positions along the axis. For a dot, the result's limit on rows goes to the left operand and its
/// limit on columns to the right one. A view's offsets are needed up to the end of its own rows,
/// unless a dot may look at them; other addresses and masks are needed in full. A limit is dropped
/// if its value is not computed before the tile is.
class PaddingPlan {
public:
  /// Every element of every tile is needed.
  PaddingPlan() = default;
  PaddingPlan(mlir::func::FuncOp kernel, const FusionPlan &fusion);

  Limits get(mlir::Value tile) const;

private:
  void require(mlir::Value value, Limits needed);
  void forward(mlir::Value from, mlir::Value to);
  void visit(mlir::Operation *op, const FusionPlan &fusion);
  void visitPointwise(mlir::Value result);

  /// A tile without an entry has no use that has been seen.
  llvm::DenseMap<mlir::Value, Limits> limits;
  mlir::DominanceInfo dominance;
  bool hasDots = false, hasChanged = false;
};

} // namespace ridge::cpu
