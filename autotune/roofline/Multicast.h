#pragma once

#include "autotune/roofline/WorkAnalysis.h"
#include "lib/gpu/ResourcePlanner.h"

namespace ridge::autotune {

/// The bytes that a launch need not read from L2, because the programs of a cluster share them.
double getMulticastSavings(WorkAnalysis &work, const gpu::ResourcePlan &plan);

} // namespace ridge::autotune
