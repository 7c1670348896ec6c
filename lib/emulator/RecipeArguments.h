#pragma once

#include "lib/emulator/Launch.h"

namespace ridge::emulator {

/// The arguments for TMA that a kernel of Ridge's takes after `given`, made from the recipes in its
/// PTX as a launcher would. None unless exactly those are missing.
std::vector<LaunchArgument> makeRecipeArguments(const Kernel &kernel,
                                                llvm::ArrayRef<LaunchArgument> given);

} // namespace ridge::emulator
