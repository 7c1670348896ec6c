// Loads tiles by TMA, for a software-pipelined loop or for one load. Each stage has an mbarrier.
//
// Only the running kernel knows whether it can use TMA: the launcher may have failed to make the
// tensor maps, or a coordinate may be negative or misaligned. A *guard* tests all that before the
// loop. To keep the fallback out of the loop without a second copy of its body, an outer loop wraps
// it. If the guard holds, the outer loop runs once and the inner one makes all the iterations. If
// not, the outer loop runs once for each iteration: the threads copy the tiles to stage 0, and the
// inner loop makes that one iteration, with nothing to load ahead.
//
//     for first in range(begin, end, end - begin if guard else step):
//       if not guard: fallback_load(first) to stage 0
//       mbarrier_init
//       if guard: tma_load(first); tma_load(first + step)
//       for i in range(first, end if guard else first + 1, step):
//         mbarrier_wait; ... read stage ...; tma_load(i + 2 * step) if that iteration exists
//       mbarrier_inval
//
// Coordinates that are not affine, such as those from a page table, cannot be tested ahead. Then
// each copy has a guard and a fallback of its own, and there is no outer loop.

#pragma once

#include "lib/gpu/planning/AsyncLoads.h"

namespace ridge::gpu {

/// If `enabled`, fills `stage` by TMA or else by the threads, and signals its mbarrier either way.
/// The loads have boxes, and their operands are replaced as `values` says.
void copyOrFallBack(mlir::ImplicitLocOpBuilder builder, llvm::ArrayRef<AsyncLoad> asyncLoads,
                    mlir::Value mbarriers, mlir::Value stage, mlir::Value enabled,
                    const mlir::IRMapping &values = {});

/// The same by the threads, always.
void copyByThreads(mlir::ImplicitLocOpBuilder builder, llvm::ArrayRef<AsyncLoad> asyncLoads,
                   mlir::Value mbarriers, mlir::Value stage, const mlir::IRMapping &values = {});

/// The guard and the coordinates of some loads, each of which has a box.
class TmaCopies {
public:
  /// Builds them ahead of `loop`, for all its iterations; nothing unless the coordinates are
  /// affine.
  TmaCopies(mlir::scf::ForOp loop, llvm::ArrayRef<AsyncLoad> loads, const AddressSlice &addresses);
  /// Builds them at `builder`, for one run of the loads.
  TmaCopies(mlir::ImplicitLocOpBuilder builder, llvm::ArrayRef<AsyncLoad> loads,
            const mlir::IRMapping &values = {});

  /// Null if each copy has its own.
  mlir::Value getGuard() const { return guard; }

  /// The coordinates that move, at the first iteration.
  llvm::SmallVector<mlir::Value> getInitialState() const;
  /// Starts the copies of one iteration if `enabled`, and returns the state of the next. `values`
  /// has that iteration's numbers of gathered rows.
  llvm::SmallVector<mlir::Value> copy(mlir::OpBuilder &builder, mlir::ValueRange state,
                                      mlir::Value mbarriers, mlir::Value stage, mlir::Value enabled,
                                      const mlir::IRMapping &values = {}) const;

protected:
  llvm::SmallVector<AsyncLoad, 2> asyncLoads;
  mlir::Value guard;

private:
  struct Coordinate {
    /// The step is null if the coordinate is fixed.
    mlir::Value first, step;
  };

  void obtainMaps(mlir::OpBuilder &builder);

  /// Three for each load.
  llvm::SmallVector<Coordinate, 6> coordinates;
};

class TmaLoader : public TmaCopies {
public:
  /// Builds the guard, and wraps `loop` in the outer loop. Each of the loads has a box.
  TmaLoader(mlir::scf::ForOp loop, llvm::ArrayRef<AsyncLoad> asyncLoads,
            const AddressSlice &addresses);
  /// For a load on its own, which is like a loop of one iteration.
  explicit TmaLoader(AsyncLoad asyncLoad);

  /// Builds the fallback and initialises the mbarriers, ahead of the inner loop. The multi-buffers
  /// must have been allocated.
  void begin(mlir::OpBuilder &builder, int numStages);
  void end(mlir::OpBuilder &builder) const;

  llvm::SmallVector<mlir::Value> copy(mlir::OpBuilder &builder, mlir::ValueRange state,
                                      mlir::Value stage, mlir::Value enabled,
                                      const mlir::IRMapping &values = {}) const;

  /// The parity for the first wait. If the guard fails, it is the parity of the phase before an
  /// mbarrier's first, which counts as complete, so that the wait returns at once.
  mlir::Value getInitialParity(mlir::OpBuilder &builder) const;
  void wait(mlir::OpBuilder &builder, mlir::Value stage, mlir::Value parity) const;

private:
  void wrapInOuterLoop(mlir::scf::ForOp loop, const AddressSlice &addresses);

  mlir::Location loc;
  mlir::Value mbarriers;
  /// The body's values in the first iteration of the inner loop.
  mlir::IRMapping firstIteration;
};

} // namespace ridge::gpu
