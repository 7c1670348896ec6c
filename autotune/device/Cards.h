// The device files in cards/, which are built into the library.

#pragma once

#include "autotune/device/DeviceDescription.h"

namespace ridge::autotune {

/// "a100-sxm-80gb", "h100-sxm", ...
std::vector<std::string> getCardNames();

std::optional<DeviceDescription> findCard(llvm::StringRef name);

/// The built-in card that best stands for an architecture.
DeviceDescription getTypicalCard(int computeCapability);

} // namespace ridge::autotune
