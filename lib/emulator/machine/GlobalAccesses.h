#pragma once

#include "lib/emulator/Kernel.h"
#include "lib/runtime/AccessHistory.h"

namespace ridge::emulator {

/// By instruction: what it is to the check for races, should it access global memory. A site is a
/// `Pc`.
std::vector<GlobalAccess> describeGlobalAccesses(const Kernel &kernel);

} // namespace ridge::emulator
