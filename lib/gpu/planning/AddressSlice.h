#pragma once

#include "dialect/ridge/Ops.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace ridge::gpu {

/// Whether the loop makes any iteration.
mlir::Value isEntered(mlir::OpBuilder &builder, mlir::scf::ForOp loop);

/// Has `load` read nothing unless the scalar `enabled` holds.
void maskOff(LoadOp load, mlir::Value enabled);

/// The backward slice of some addresses and masks within a loop's body, which can be cloned to
/// compute them for a later iteration. It may hold loads, such as those of indices, which are
/// masked off beyond the last iteration.
class AddressSlice {
public:
  /// Adds all that `values` depend on, and returns false, changing nothing, if that includes an op
  /// for which `mayRunEarly` does not hold.
  bool add(mlir::scf::ForOp loop, mlir::ValueRange values,
           llvm::function_ref<bool(mlir::Operation *)> mayRunEarly);

  bool contains(mlir::Operation *op) const { return members.contains(op); }

  /// Its *state* is the loop-carried values that it depends on. These are their initial values.
  llvm::SmallVector<mlir::Value> getInitialState(mlir::scf::ForOp loop) const;
  void setInitialState(mlir::scf::ForOp loop, mlir::ValueRange state) const;

  /// One iteration, as cloned.
  struct Iteration {
    /// From the body's values to those of this iteration.
    mlir::IRMapping values;
    /// Whether the loop makes this iteration at all.
    mlir::Value exists;
    llvm::SmallVector<mlir::Value> nextState;
  };

  /// Clones the slice for the iteration `distance` after the one whose induction variable is
  /// `inductionVar`, starting from `state`. Loads, and all ops before them, go to `early`, so that
  /// their latency is hidden; the rest go to `late`.
  Iteration clone(mlir::scf::ForOp loop, mlir::Value inductionVar, int distance,
                  mlir::ValueRange state, mlir::OpBuilder &early, mlir::OpBuilder &late) const;

private:
  llvm::DenseSet<mlir::Operation *> members;
  /// The positions of the loop-carried values that it needs.
  llvm::SetVector<unsigned> variables;
};

} // namespace ridge::gpu
