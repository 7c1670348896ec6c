// Feeds the rings of a pipelined loop, or the buffer of one load, by TMA. Each slot has an
// mbarrier.
//
// Only the running kernel knows whether TMA will do: the launcher may have no maps for it, or a
// coordinate may be negative or misaligned. The fallback stays out of the loop, and needs no second
// copy of it. The loop runs in stretches: one of all its trips if the guard holds, else one for
// each trip, which is too short to copy anything ahead.
//
//     for first in range(begin, end, end - begin if guard else step):
//       if not guard: rolled_load(first) to slot 0
//       mbarrier_init
//       if guard: bulk_load(first); bulk_load(first + step)
//       for i in range(first, end if guard else first + 1, step):
//         mbarrier_wait; ... read slot ...; bulk_load(i + 2 * step) if that trip exists
//       mbarrier_inval

#pragma once

#include "lib/gpu/planning/Streams.h"

namespace ridge::gpu {

class BulkFeed {
public:
  /// Builds the guard and puts `loop` into the loop over stretches. Each stream has a box.
  BulkFeed(mlir::scf::ForOp loop, llvm::ArrayRef<Stream> streams, const RunAhead &addresses);
  /// For a load on its own, which is like a loop of one trip.
  explicit BulkFeed(Stream stream);

  mlir::Value getGuard() const { return guard; }

  /// Begins a stretch, once the rings are allocated.
  void begin(mlir::OpBuilder &builder, int numSlots);
  void end(mlir::OpBuilder &builder) const;

  /// The coordinates that move, at the first trip.
  llvm::SmallVector<mlir::Value> getInitialState() const;
  /// Starts the copies of one trip if `enabled`, and returns the state of the next.
  llvm::SmallVector<mlir::Value> copy(mlir::OpBuilder &builder, mlir::ValueRange state,
                                      mlir::Value slot, mlir::Value enabled) const;

  /// The parity for the first wait. Without TMA it is that of the phase before the first, which
  /// counts as over.
  mlir::Value getInitialParity(mlir::OpBuilder &builder) const;
  void wait(mlir::OpBuilder &builder, mlir::Value slot, mlir::Value parity) const;

private:
  struct Coordinate {
    /// The step is null if the coordinate is fixed.
    mlir::Value first, step;
  };

  void buildGuard(mlir::scf::ForOp loop, const RunAhead &addresses);
  void cutIntoStretches(mlir::scf::ForOp loop, const RunAhead &addresses);

  mlir::Location loc;
  llvm::SmallVector<Stream, 2> streams;
  /// Three for each stream.
  llvm::SmallVector<Coordinate, 6> coordinates;
  mlir::Value guard, mbarriers;
  /// The body's values at the first trip of a stretch.
  mlir::IRMapping firstTrip;
};

} // namespace ridge::gpu
