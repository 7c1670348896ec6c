// Predicts the addresses that an access will have in its next iteration or in the next program.
// They are only prefetched, so a wrong prediction costs nothing but time.

#pragma once

#include "lib/cpu/lowering/GatheredRows.h"

namespace ridge::cpu {

/// Runs whose rows lie less far apart than this are read in the order of memory, by tall bands.
inline constexpr int64_t kCloseRowBytes = 1024;

/// An i1, to be emitted inside `loop`: whether this is its last iteration.
mlir::Value isLastIteration(ProgramEmitter &program, mlir::scf::ForOp loop);

/// How many bytes the view of `access` moves until this thread runs it again, as an i64: in the
/// next iteration of the loop around it, or else in the next program. Null if the view stays in one
/// place, or its next one cannot be told in advance.
mlir::Value getDistanceToNextTile(ProgramEmitter &program, mlir::Operation *access);
/// The same, leaving aside that the loop around the access, if there is one, will end.
mlir::Value getUsualDistance(ProgramEmitter &program, mlir::Operation *access);

/// The prefetch distance of an access, in bytes. It is false if the distance cannot be predicted.
class PrefetchDistance {
public:
  /// The nest reads `rowsAtOnce` rows side by side. `onlyMoves` is as in `PrefetchPlan`.
  PrefetchDistance(ProgramEmitter &program, mlir::Operation *access, PrefetchTarget target,
                   int64_t rowsAtOnce = 1, bool onlyMoves = false);

  explicit operator bool() const { return distance || gathered; }
  /// Whether the rows lie anywhere, so that no other one shares the last cache line of one.
  bool hasScatteredRows() const { return gathered || isByIndex; }
  /// An i1: whether this launch gains from the prefetches.
  mlir::Value isNeeded(VectorBuilder &code) const {
    return gathered ? gathered->isNeeded : code.boolean(true);
  }
  /// To be called where a row begins, which `row` is a point of.
  void beginRow(const IterationPoint &row);
  /// An i64, for the row at `index`.
  mlir::Value get(VectorBuilder &code, const Values &index) const;
  /// The same for the vector at `pointer`, whose size is `bytes`, a power of two.
  mlir::Value get(VectorBuilder &code, const Values &index, mlir::Value pointer,
                  int64_t bytes) const;

private:
  mlir::Value distance;
  /// Prefetches run a few rows ahead, so those of the rows from `firstRowInNextTile` on land in the
  /// next tile, at this distance.
  mlir::Value distanceIntoNextTile, firstRowInNextTile;
  /// Null, or an i1: whether to fetch several parts at once.
  mlir::Value isInParts;
  std::optional<GatheredRows> gathered;
  bool isByIndex = false;
  int rowAxis = 0;
};

} // namespace ridge::cpu
