#pragma once

#include "autotune/device/DeviceDescription.h"
#include "lib/cuda/CudaDevice.h"

namespace ridge::autotune {

/// A present GPU. Its sizes, clock and DRAM bandwidth are the driver's. The driver does not say
/// what an SM computes in a clock, so that comes from the built-in card that is most like it.
DeviceDescription describeGpu(const cuda::DeviceProperties &gpu);

} // namespace ridge::autotune
