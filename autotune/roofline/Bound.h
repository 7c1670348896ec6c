#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/roofline/Assessment.h"
#include "autotune/roofline/WorkAnalysis.h"
#include "lib/gpu/ResourcePlanner.h"

namespace ridge::autotune {

/// The longest time that any one resource needs for work that no compiler or cache can avoid:
///
/// 1. the dots of the busiest unit, with their padding on a GPU and without it on the CPU, whose
///    back end may skip padding;
/// 2. the distinct bytes that the nearer caches cannot hold at the start or keep at the end.
///
/// Other arithmetic is left out, since folding may shrink it, and so is all that depends on data.
Bound computeBound(WorkAnalysis &work, const DeviceDescription &device);

/// Raises `bound` to the time in which the busiest SM's shared memory takes in the operands of its
/// dots and hands them to the warps, as `plan` lays them out.
Bound addSharedCeiling(Bound bound, const WorkAnalysis &work, const gpu::ResourcePlan &plan,
                       const DeviceDescription &device);

} // namespace ridge::autotune
