// The tests at run time that decide whether a planned `KeptOperand` is packed again.

#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// To be emitted at the start of a program: empties all slots, if it is the first of its launch on
/// this thread.
void forgetKeptOperands(ProgramEmitter &program);

struct Slot {
  TileBuffer buffer;
  /// An i1: whether it holds the operand already. If not, the caller must pack it there.
  mlir::Value isFilled;
};

/// Where this execution of a dot finds its right operand, as far as `ends`, in `format`.
Slot findSlot(ProgramEmitter &program, const KeptOperand &kept, const TileFormat &format,
              const Values &ends);

} // namespace ridge::cpu
