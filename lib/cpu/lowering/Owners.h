// Threads can share out the buffer that a kernel updates, in place of its programs. The *owner* of
// each part runs all programs and skips the others' updates, so it needs no locks, and no cache
// line moves between cores.

#pragma once

#include "lib/cpu/lowering/IterationPoint.h"
#include "lib/cpu/lowering/LaneAccess.h"

namespace ridge::cpu {

/// Whether the kernel's work is nearly all in one update, which can be skipped a row or a run at a
/// time.
bool mayHaveOwners(const KernelPlan &plan);
/// For such a kernel, an i1 that needs only its arguments: whether its runs are long enough to
/// skip.
mlir::Value ownersPay(ProgramEmitter &program);

/// The addresses whose updates are this thread's to make: all, unless the launch has owners. The
/// answers are i1 values.
class OwnedPart {
public:
  explicit OwnedPart(ProgramEmitter &program);

  mlir::Value isOwner() const { return hasOwners; }
  /// Whether it has any of the elements from the pointer `first` to `last`, and whether it has all.
  mlir::Value meets(mlir::Value first, mlir::Value last) const;
  mlir::Value holds(mlir::Value first, mlir::Value last) const { return meets(last, first); }
  mlir::Value holdsAll() const;
  /// Whether it may have an element that `update` reaches in the run of `row`, which begins now.
  mlir::Value meetsRun(const IterationPoint &row, StoreOp update);

  /// Calls `perform` with those of the lanes at `point` that lie in it.
  void restrict(const IterationPoint &point, const LaneAccess &all, mlir::Type element,
                llvm::function_ref<void(const LaneAccess &)> perform) const;

private:
  VectorBuilder &code;
  mlir::Value begin, end, hasOwners;
  /// Null, or whether it has all of the current run.
  mlir::Value holdsRun;
  /// An i64 of all ones if it has that run's first element, and else 0.
  mlir::Value startsInside;
};

} // namespace ridge::cpu
