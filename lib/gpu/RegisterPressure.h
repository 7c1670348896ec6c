#pragma once

#include "llvm/IR/Function.h"

namespace ridge::gpu {

/// The most words that a thread's values take at once, if arithmetic is put off until its result is
/// needed or it frees as much as it takes. Values on which all threads agree do not count: they
/// have registers of their own.
int measurePressure(const llvm::Function &kernel);

} // namespace ridge::gpu
