// A plain interpreter of the ridge dialect. It shares no lowering with the back ends, so it says
// what the right answer is.

#pragma once

#include "lib/core/Error.h"
#include "lib/core/Launch.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ridge::reference {

class Monitor;

/// Consecutive bytes that one op touched.
struct MemoryAccess {
  enum class Kind : uint8_t { Load, Store, Atomic };

  Kind kind;
  uint64_t address;
  uint64_t bytes;
  std::array<int32_t, 3> programId;
};

/// An access outside the span of the argument that its address came from.
class OutOfBounds : public KernelFault {
public:
  OutOfBounds(const Message &message, unsigned argument, int64_t offset)
      : KernelFault(message), argument(argument), offset(offset) {}

  unsigned argument;
  /// In bytes, from that pointer to the first element that is out of bounds.
  int64_t offset;
};

/// Told of each access just before it takes effect.
using AccessObserver = llvm::function_ref<void(const MemoryAccess &)>;

/// Called while a program seems to wait for another. It `isStuck` if it has done nothing since the
/// last call but repeat an iteration that changes neither a value nor memory.
using WaitHandler = llvm::function_ref<void(bool isStuck)>;

/// Runs the `index`-th program of a launch (see `Grid::programId`) on host memory. It only reads
/// `kernel`, which may be optimised or not, so threads can run programs side by side.
///
/// Throws `OutOfBounds`, `KernelFault` for a failed assertion or a race that `monitor` finds, and
/// `Error` for an op that has no meaning here, such as inline PTX.
void runProgram(mlir::func::FuncOp kernel, const Launch &launch, int64_t index,
                AccessObserver observer = nullptr, WaitHandler wait = nullptr,
                Monitor *monitor = nullptr);

} // namespace ridge::reference
