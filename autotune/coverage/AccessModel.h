// A kernel's loads and stores as formulas of its arguments and its grid.

#pragma once

#include "autotune/coverage/Polynomial.h"
#include "autotune/roofline/Slicer.h"
#include "lib/compiler/KernelModule.h"

namespace ridge::autotune {

/// One load, store or atomic.
struct SymbolicAccess {
  SourceLocation place;
  /// The argument that its address comes from, if there is just one.
  std::optional<unsigned> origin;
  bool isLoad = false, isAtomic = false;
  /// Whether it may write one result for each program, such as a partial sum.
  bool writesSummary = false;
  int64_t elementBytes = 0;
  llvm::SmallVector<int64_t, 3> shape;
  TileIndex index;
  /// Those around it, outermost first.
  std::vector<LoopModel> loops;
  /// An element counts where all of these hold: the branches around it, its mask, and for a load
  /// that something uses it.
  llvm::SmallVector<Expression> guards;
  /// In bytes.
  Expression address = nullptr;
  /// The same with two elements along each axis that has one, if there is such an axis. It shows
  /// what that axis is meant to cover.
  std::shared_ptr<SymbolicAccess> widened;
};

/// It keeps nothing of the IR.
struct AccessModel {
  /// `slicer` makes symbols, in `builder`.
  void read(const KernelModule &kernel, Slicer &slicer);

  ExpressionBuilder builder;
  Algebra algebra{builder};
  std::vector<KernelParameter> parameters;
  std::vector<SymbolicAccess> accesses;
};

/// The value of an expression's `Argument` or `GridSize` symbol in `launch`.
int64_t readSymbol(Expression symbol, const Launch &launch);

} // namespace ridge::autotune
