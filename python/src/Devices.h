// Which device a launch runs on. Devices open on first use and stay open.

#pragma once

#include "python/src/Bindings.h"

#include "lib/runtime/Device.h"

namespace ridge::autotune {
struct DeviceDescription;
} // namespace ridge::autotune

namespace ridge::python {

/// The card that `RIDGE_DEVICE` names, if it only describes one. The CPU then runs the kernels.
const autotune::DeviceDescription *findDescribedCard();

Device &getDevice(llvm::StringRef name);

/// Where host arrays run: the device that `RIDGE_DEVICE` names, unless that is a GPU; else the CPU.
Device &getHostDevice();

Device &getCudaDevice(int ordinal);

/// torch's current stream on that GPU, or the default stream in a program without torch.
void *getCurrentStream(int ordinal);

} // namespace ridge::python
