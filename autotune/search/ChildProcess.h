#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

#include <optional>

namespace ridge::search {

/// Calls `launch` in a copy of this process, so that neither a crash nor a write to private memory
/// reaches the caller. Returns its result, or nothing if there could be no copy or it gave none.
/// Throws `KernelFault` if it crashes or throws one.
std::optional<double> runInChild(llvm::function_ref<double()> launch);

} // namespace ridge::search
