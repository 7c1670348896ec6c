#pragma once

#include "autotune/device/DeviceDescription.h"
#include "lib/runtime/Device.h"

namespace ridge::autotune {

/// Measures what a launch costs on `gpu` and what share of its bandwidth DRAM sustains. These enter
/// estimates only, so a poor measurement cannot make a bound false.
void calibrateGpu(Device &gpu, DeviceDescription &device);

/// Measures the rates that Ridge's code reaches on `gpu`'s pipes, its L2 and its DRAM.
AttainedRates measureAttainedRates(Device &gpu, const DeviceDescription &device);

} // namespace ridge::autotune
