#pragma once

#include "llvm/IR/Function.h"

namespace ridge::gpu {

/// Whether loads from global memory start where they are written, or as late as ptxas could put
/// them.
enum class Loads : uint8_t { AsWritten, PutOff };

/// The most words that a thread's values take at once, if arithmetic is put off until its result is
/// needed or it frees as much as it takes. Values on which all threads agree do not count: they
/// have registers of their own.
int measurePressure(const llvm::Function &kernel, Loads loads);

struct AccessOperands {
  int addresses = 0, masks = 0;
};

/// How many different ones a thread's global accesses take, not counting constant offsets.
AccessOperands countAccessOperands(const llvm::Function &kernel);

} // namespace ridge::gpu
