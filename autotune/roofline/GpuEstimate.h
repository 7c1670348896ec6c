#pragma once

#include "autotune/roofline/GpuDemand.h"

namespace ridge::autotune {

/// Each SM runs batches of as many programs as it holds. A batch takes as long as its programs keep
/// the SM's busiest resource, or as long as one of them would take alone, with its waits.
Estimate estimateOnGpu(const GpuDemand &demand, const DeviceDescription &device, CacheState caches);

} // namespace ridge::autotune
