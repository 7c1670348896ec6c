#pragma once

#include "dialect/ridge/Ops.h"
#include "lib/reference/Interpreter.h"
#include "lib/reference/Monitor.h"
#include "lib/reference/Tile.h"

namespace ridge::reference {

/// The program that is running, and the ways in which it reports to the user.
struct Program {
  mlir::func::FuncOp kernel;
  const Launch &launch;
  std::array<int32_t, 3> id;
  AccessObserver observer;
  WaitHandler wait;
  /// Null, and no `monitored`, unless races are looked for.
  Monitor *monitor;
  mutable std::optional<LaunchMonitor::Program> monitored;
  /// How many of its writes have left another value than they found.
  mutable uint64_t numChanges = 0;

  /// `message` with the op's source line, its callers and this program's id.
  Message describe(mlir::Operation *op, const llvm::Twine &message) const;
  /// Throws that as a `KernelFault`.
  [[noreturn]] void fault(mlir::Operation *op, const llvm::Twine &message) const;
  /// Writes the lines of `tl.device_print` to standard output.
  void print(PrintOp op, llvm::ArrayRef<SharedTile> values) const;
  /// Shows the variables that the front end put in `call` to the launch's inspection, if it watches
  /// this program there. lib/frontend/Watchpoint.h describes the call.
  void watch(mlir::func::CallOp call, llvm::ArrayRef<SharedTile> tiles) const;
};

/// The index of a tile's `lane`-th element, as in "(3, 1)".
std::string describeIndex(mlir::Type type, int64_t lane);

} // namespace ridge::reference
