// Which device a launch runs on. Devices open on first use and stay open.

#pragma once

#include "python/src/Bindings.h"

#include "lib/runtime/Device.h"

namespace ridge::python {

Device &getDevice(llvm::StringRef name);

/// Where host arrays run: the device that `RIDGE_DEVICE` names, unless that is a GPU; else the CPU.
Device &getHostDevice();

Device &getCudaDevice(int ordinal);

/// torch's current stream on that GPU, or the default stream in a program without torch.
void *getCurrentStream(int ordinal);

} // namespace ridge::python
