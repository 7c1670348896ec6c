#pragma once

#include "dialect/ridge/Ops.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace ridge::gpu {

/// The part of a loop's body that computes some values, to be run again for a later trip. It may
/// hold loads, such as those of indices, which are masked off beyond the last trip.
class RunAhead {
public:
  /// Adds all that `values` depend on, and returns false, changing nothing, if that includes an op
  /// for which `mayRunEarly` does not hold.
  bool add(mlir::scf::ForOp loop, mlir::ValueRange values,
           llvm::function_ref<bool(mlir::Operation *)> mayRunEarly);

  bool contains(mlir::Operation *op) const { return members.contains(op); }

  /// The first values of the variables that it carries from trip to trip.
  llvm::SmallVector<mlir::Value> getInitialState(mlir::scf::ForOp loop) const;
  void setInitialState(mlir::scf::ForOp loop, mlir::ValueRange state) const;

  /// One trip, as cloned.
  struct Trip {
    /// From the body's values to those of this trip.
    mlir::IRMapping values;
    /// Whether the loop makes this trip at all.
    mlir::Value exists;
    llvm::SmallVector<mlir::Value> nextState;
  };

  /// Clones the trip `distance` after the one whose counter is `counter`, starting from `state`.
  /// Loads, and all before them, go to `early`, so that their latency is hidden; the rest to
  /// `late`.
  Trip clone(mlir::scf::ForOp loop, mlir::Value counter, int distance, mlir::ValueRange state,
             mlir::OpBuilder &early, mlir::OpBuilder &late) const;

private:
  llvm::DenseSet<mlir::Operation *> members;
  /// The positions of the loop's variables that it needs.
  llvm::SetVector<unsigned> variables;
};

} // namespace ridge::gpu
