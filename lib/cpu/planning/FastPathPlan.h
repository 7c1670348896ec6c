#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::cpu {

struct KernelPlan;

/// A dot whose result is only stored, either at once or after the loop that accumulates it. Its
/// micro-kernels can then write to global memory themselves, in the last iteration, where the
/// writes overlap with arithmetic.
///
/// That performs the store early, which is legal if
/// 1. only scalar arithmetic comes between the two, and the store's view is known before the dot;
/// 2. the dot's operands come from other buffers than the one that is written;
/// 3. the store covers exactly what the micro-kernels write: whole vectors of pairs of rows.
/// The plan checks 1, and the compiled code checks 2 and 3.
struct DirectOutput {
  DotOp dot;
  /// Null if the store takes the dot's own result.
  mlir::scf::ForOp loop;
  StoreOp store;
};

/// A dot that may have so few rows, padding aside, that it runs without packing and micro-kernels.
/// `dots/ThinDot.h` shows how.
struct ThinDot {
  /// The most rows for which it does. The compiled code compares, unless there are never more.
  int64_t maxRows;
  bool isAlways;
  /// The heights of the bands of rows that there is code for, from the lowest.
  llvm::SmallVector<int64_t, 3> bands;
};

/// Decides which accesses to global memory get code for a fast path, and explains those that nearly
/// qualify. Each path also has a test at run time, and the general code to fall back on.
class FastPathPlan {
public:
  /// Reads the other members of `plan`.
  explicit FastPathPlan(const KernelPlan &plan);

  /// The load whose rows a dot's micro-kernels read in global memory, without packing; or null.
  LoadOp getLhsInPlace(DotOp dot) const { return lhsInPlace.lookup(dot); }
  LoadOp getRhsInPlace(DotOp dot) const { return rhsInPlace.lookup(dot); }
  std::optional<ThinDot> getThinDot(DotOp dot) const { return thinDots.lookup(dot); }
  /// `op` is the dot or the store.
  std::optional<DirectOutput> getDirectOutput(mlir::Operation *op) const {
    return directOutputs.lookup(op);
  }
  bool mayBeNonTemporal(StoreOp store) const { return nonTemporal.contains(store); }

  /// One message for each fast path that was in question and is declined.
  llvm::ArrayRef<std::pair<mlir::Operation *, std::string>> getRemarks() const { return remarks; }

private:
  std::optional<ThinDot> planThinDot(DotOp dot);
  LoadOp planInPlace(DotOp dot, bool isLhs);
  void planDirectOutput(DotOp dot);
  void planNonTemporal(llvm::ArrayRef<StoreOp> stores);
  void remarkOnScalarCode(mlir::Operation *op);
  /// Whether there is no obstacle. If there is, records a remark that `op` has this `loss`.
  bool accept(mlir::Operation *op, const llvm::Twine &loss, const char *obstacle);

  const KernelPlan &plan;
  llvm::DenseMap<mlir::Operation *, LoadOp> lhsInPlace, rhsInPlace;
  llvm::DenseMap<mlir::Operation *, std::optional<DirectOutput>> directOutputs;
  llvm::DenseMap<mlir::Operation *, std::optional<ThinDot>> thinDots;
  llvm::DenseSet<mlir::Operation *> nonTemporal;
  std::vector<std::pair<mlir::Operation *, std::string>> remarks;
};

} // namespace ridge::cpu
