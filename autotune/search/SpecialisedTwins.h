// Warp specialisation and clusters as knobs, for a kernel and a space that say nothing of them.

#pragma once

#include "autotune/search/ProposedSpace.h"

namespace ridge::tuner {

/// Adds a twin with `specialise_warps` and one with `num_ctas` for each configuration whose warps
/// and stages allow a producer, if the target has producers and the kernel has a dot in a loop.
/// `bind` gives no kernel for a configuration that cannot run.
void addSpecialisedTwins(std::vector<Config> &configs, Target target,
                         llvm::function_ref<BoundCall(const Config &)> bind);

} // namespace ridge::tuner
