#pragma once

#include "lib/reference/Interpreter.h"

namespace ridge::reference {

/// All are optional, no two calls overlap, and what one throws ends the launch.
struct GridObserver {
  AccessObserver onAccess;
  /// Told the index of each program before it starts.
  llvm::function_ref<void(int64_t)> onStart;
  /// Told whenever every running program is stuck and no other can start, so that only a write
  /// from outside the launch can end it.
  llvm::function_ref<void()> onDeadlock;
  Monitor *monitor = nullptr;
};

/// Runs a launch's programs in order, one at a time. One that waits for another is set aside while
/// the others go on, as on a GPU that holds a thousand programs at once. The order is the same in
/// every run. Throws as `runProgram` does.
void runGrid(mlir::func::FuncOp kernel, const Launch &launch, const GridObserver &observer = {});

} // namespace ridge::reference
