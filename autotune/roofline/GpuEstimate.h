#pragma once

#include "autotune/roofline/GpuDemand.h"

namespace ridge::autotune {

/// Programs run in waves of as many as the SMs hold. A wave takes as long as its programs keep an
/// SM's busiest resource, L2 or DRAM, or as long as one of them would take alone, with its waits.
Estimate estimateOnGpu(const GpuDemand &demand, const DeviceDescription &device, CacheState caches);

/// Only its time, which is several times quicker to find.
double estimateSecondsOnGpu(const GpuDemand &demand, const DeviceDescription &device,
                            CacheState caches);

} // namespace ridge::autotune
