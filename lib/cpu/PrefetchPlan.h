#pragma once

#include "lib/cpu/Schedule.h"

namespace ridge::cpu {

/// Chooses, for each load of contiguous rows, the nest that prefetches the tile it will read next.
///
/// A program that makes several passes over a row would leave memory idle during all but the first.
/// So the heaviest of the later passes fetches the whole next tile. Where there is none, the nest
/// that loads runs a short way ahead of itself.
class PrefetchPlan {
public:
  struct Prefetch {
    LoadOp load;
    bool isInLaterPass;
  };

  /// Nothing is prefetched.
  PrefetchPlan() = default;
  PrefetchPlan(mlir::func::FuncOp kernel, const Fusion &fusion, const Schedule &schedule);

  /// For the step whose op is `op`.
  llvm::ArrayRef<Prefetch> get(mlir::Operation *op) const;

private:
  void planBlock(llvm::ArrayRef<Step> steps, const Fusion &fusion);

  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<Prefetch, 2>> prefetches;
};

} // namespace ridge::cpu
