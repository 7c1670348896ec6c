#pragma once

#include "lib/emulator/Kernel.h"

namespace ridge::emulator {

/// The action for a call of a function that the driver provides: `vprintf` or `__assertfail`. It is
/// empty for any other name, or if the operands do not fit.
Action bindSystemCall(llvm::StringRef name, std::vector<Slot> arguments, std::vector<Slot> results);

} // namespace ridge::emulator
