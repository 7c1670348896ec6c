#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/roofline/Assessment.h"
#include "autotune/roofline/CpuWork.h"

namespace ridge::autotune {

/// A thread runs one program at a time and one loop nest after another, so their times add up. The
/// nests, the tiles in scratch memory and the paths of dots are those of the back end's plan.
Estimate estimateOnCpu(CpuWork &work, const CompileOptions &options,
                       const DeviceDescription &device, CacheState caches);

} // namespace ridge::autotune
