#pragma once

#include "dialect/ridge/Ops.h"

#include "llvm/ADT/MapVector.h"

namespace ridge::cpu {

/// Decides whether each thread may apply a kernel's updates to *private copies* of their buffers,
/// which need no locks and are merged when the launch ends. That is so if the kernel has no other
/// atomics, does nothing else with those buffers, and updates each of them in one way.
struct CopyPlan {
  /// The most that a thread's copies may take.
  static constexpr int64_t kMaxBytes = 1 << 20;

  /// Unless `isEnabled`, nothing is copied.
  CopyPlan(mlir::func::FuncOp kernel, bool isEnabled);

  /// Whether atomics or scatters may make the kernel slower on several threads than on one. Beside
  /// a dot, they take too little of the time.
  bool mayContend = false;
  /// The updates of each parameter that is copied.
  llvm::MapVector<unsigned, llvm::SmallVector<StoreOp, 1>> updates;
  /// The parameters of all other accesses.
  llvm::SmallVector<unsigned> others;
};

} // namespace ridge::cpu
