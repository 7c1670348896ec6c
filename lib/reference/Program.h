#pragma once

#include "lib/reference/Interpreter.h"

namespace ridge::reference {

/// The program that is running.
struct Program {
  mlir::func::FuncOp kernel;
  const Launch &launch;
  std::array<int32_t, 3> id;
  AccessObserver observer;

  /// Throws `KernelFault` with the op's source line, its callers and this program's id.
  [[noreturn]] void fault(mlir::Operation *op, const llvm::Twine &message) const;
};

/// `message` at the op's source line, with a note for each call that led there.
std::string describeAt(mlir::Operation *op, const llvm::Twine &message);

/// The index of a tile's `lane`-th element, as in "(3, 1)".
std::string describeIndex(mlir::Type type, int64_t lane);

} // namespace ridge::reference
