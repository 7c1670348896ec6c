#pragma once

#include "bench/ranking/Timings.h"

namespace ridge::bench {

/// Moves the costs that `setups` share, and their launch times, to where the estimates rank
/// `groups` best and come nearest to their times. A weak pull holds each constant that the timings
/// say little about near the middle of its plausible range.
void fitCosts(llvm::ArrayRef<Setup *> setups, const Groups &groups);

} // namespace ridge::bench
