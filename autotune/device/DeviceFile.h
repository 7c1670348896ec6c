// The TOML form of a device description; docs/devices.md lists its keys.

#pragma once

#include "autotune/device/DeviceDescription.h"

namespace ridge::autotune {

/// Throws `Error`, naming the place in `fileName`.
DeviceDescription parseDeviceFile(llvm::StringRef text, llvm::StringRef fileName);

/// Text that `parseDeviceFile` reads back.
std::string writeDeviceFile(const DeviceDescription &device);

} // namespace ridge::autotune
