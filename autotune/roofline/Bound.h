#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/roofline/Assessment.h"
#include "autotune/roofline/WorkAnalysis.h"

namespace ridge::autotune {

/// The longest time that any one resource needs for work that no compiler or cache can avoid:
///
/// 1. the dots of the busiest unit, with their padding on a GPU and without it on the CPU, whose
///    back end may skip padding;
/// 2. the distinct bytes that the nearer caches cannot hold at the start or keep at the end.
///
/// Other arithmetic is left out, since folding may shrink it, and so is all that depends on data.
Bound computeBound(WorkAnalysis &work, const DeviceDescription &device);

} // namespace ridge::autotune
