#pragma once

#include "lib/analysis/Access.h"
#include "lib/cpu/Machine.h"
#include "lib/cpu/planning/TileExpression.h"

#include "llvm/ADT/DenseSet.h"

namespace ridge::cpu {

/// The inputs and the cost of the fused ops that compute some tiles in one loop nest.
struct FusedExpression {
  /// The tiles that are read from the arena.
  llvm::SmallVector<TileRef> stored;
  /// The loads from global memory that happen in the nest itself.
  llvm::SmallVector<TileRef> loads;
  /// The comparisons of integers that it makes.
  llvm::SmallVector<TileRef> comparisons;
  /// About how many instructions one vector takes.
  int cost = 0;
  bool hasPolynomial = false;

  /// Whether nothing that it reads varies along both loops, so that a vector may lie along either.
  bool readsOnlyLines(int rowLoop, int columnLoop) const;
};

/// Decides which tiles are *stored*: computed once, where they are defined, into the arena. Every
/// other tile is *fused*: rematerialised, a vector at a time, in each loop nest that needs it.
///
/// A tile is stored if
/// 1. its op is not pointwise, or it passes through control flow;
/// 2. an op picks from it by computed indices;
/// 3. it is a load, and memory may change before a nest that needs it has finished with it;
/// 4. several nests need it, or one needs it repeatedly, and it is not cheap.
class FusionPlan {
public:
  /// Unless `isEnabled`, every tile that takes any work is stored.
  FusionPlan(mlir::func::FuncOp kernel, const Machine &machine, bool isEnabled);

  bool isStored(mlir::Value tile) const { return stored.contains(tile); }

  /// Whether a view has offsets that nests evaluate as one scalar for each row.
  bool hasGatheredRows(const Access &access) const;

  /// Walks from `roots` through their fused operands, and stops at stored tiles, except for those
  /// in `defines`, which the nest computes itself.
  FusedExpression collect(llvm::ArrayRef<mlir::Value> roots,
                          llvm::ArrayRef<mlir::Value> defines = {}) const;

  /// The same for the address and the mask of a store.
  FusedExpression collectPlaces(StoreOp store) const;

private:
  llvm::DenseSet<mlir::Value> stored;
};

} // namespace ridge::cpu
