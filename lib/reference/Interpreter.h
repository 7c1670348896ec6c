// A plain interpreter of the ridge dialect. It shares no lowering with the back ends, so it says
// what the right answer is.

#pragma once

#include "lib/core/Launch.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ridge::reference {

/// Consecutive bytes that one op touched.
struct MemoryAccess {
  enum class Kind : uint8_t { Load, Store, Atomic };

  Kind kind;
  uint64_t address;
  uint64_t bytes;
};

/// Told of each access just before it takes effect.
using AccessObserver = llvm::function_ref<void(const MemoryAccess &)>;

/// Runs the `index`-th program of a launch (see `Grid::programId`) on host memory. It only reads
/// `kernel`, which may be optimised or not, so threads can run programs side by side.
///
/// Throws `KernelFault` for a failed assertion or an access outside the span of the argument that
/// the address came from, and `Error` for an op that has no meaning here, such as inline PTX.
void runProgram(mlir::func::FuncOp kernel, const Launch &launch, int64_t index,
                AccessObserver observer = nullptr);

} // namespace ridge::reference
