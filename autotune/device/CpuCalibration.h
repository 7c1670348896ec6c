#pragma once

#include "autotune/device/DeviceDescription.h"

namespace ridge::autotune {

/// Measures this machine for a CPU target, with `numThreads()` threads, in about a second.
DeviceDescription calibrateCpu(Target target);

/// Differs between any two machines or settings whose calibrations may differ.
std::string getCpuCalibrationKey(Target target);

} // namespace ridge::autotune
