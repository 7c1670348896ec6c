#pragma once

#include "lib/cpu/planning/NestSchedule.h"

namespace ridge::cpu {

/// What a prefetch aims at, relative to the element that a nest is working on.
enum class PrefetchTarget : uint8_t {
  /// A few kilobytes further on, in the order in which rows and tiles are visited.
  Near,
  /// Like `Near`, for a kernel's only stream on a processor that `needsSeveralStreams`. If the
  /// stream is contiguous and larger than the caches, several parts of it are fetched at once.
  NearSoleStream,
  /// Like `Near`, but in the same column.
  NearSameColumn,
  /// The same column, at least as far ahead as the tile that the load reads next.
  NextTile,
  /// The same position and iteration, in the next program.
  NextProgram,
  /// The same column, a few rows further down a tile whose rows are gathered.
  LaterRow,
};

/// Chooses, for each load of contiguous rows, the nests that prefetch what it will read next.
///
/// A program that makes several passes over a row, as a softmax does, would leave memory idle
/// during all but the first. So each pass prefetches a share of the next tile, in proportion to its
/// own cost. If the passes are loops of the kernel, they prefetch for the next program instead. A
/// single pass prefetches a short distance ahead of itself.
class PrefetchPlan {
public:
  static constexpr int64_t kShares = 16;
  /// The processor's own prefetcher follows a row of this length.
  static constexpr int64_t kMinStreamBytes = 2048;

  struct Prefetch {
    LoadOp load;
    PrefetchTarget target = PrefetchTarget::Near;
    /// Which part of each row, out of `kShares`.
    int64_t firstShare = 0, numShares = kShares;
    /// Whether the nest does little but move data. If that comes from a cache, prefetches then only
    /// get in the way of the processor's own.
    bool onlyMoves = false;
  };

  /// Nothing is prefetched.
  PrefetchPlan() = default;
  PrefetchPlan(mlir::func::FuncOp kernel, const Machine &machine, const FusionPlan &fusion,
               const NestSchedule &schedule);

  /// For the step whose op is `op`.
  llvm::ArrayRef<Prefetch> get(mlir::Operation *op) const;
  /// Whether a store prefetches its destination, since its rows are too short for the processor to.
  bool coversStore(StoreOp store) const { return stores.contains(store); }

private:
  llvm::DenseSet<mlir::Operation *> stores;
  llvm::DenseMap<mlir::Operation *, llvm::SmallVector<Prefetch, 2>> prefetches;
};

} // namespace ridge::cpu
