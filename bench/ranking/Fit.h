#pragma once

#include "bench/ranking/Timings.h"

namespace ridge::bench {

/// Moves `device`'s costs and launch time, within their plausible ranges, to where its estimates
/// rank `groups` best and come nearest to their times.
void fitCosts(autotune::DeviceDescription &device, llvm::ArrayRef<const Group *> groups);

} // namespace ridge::bench
