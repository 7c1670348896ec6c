#pragma once

#include "lib/runtime/Device.h"

namespace ridge::cuda {

/// Opens a GPU through the CUDA driver. Throws `Error`, saying what is missing.
std::unique_ptr<Device> openDevice(int ordinal);

/// How many GPUs there are; 0 without a driver.
int countDevices();

} // namespace ridge::cuda
