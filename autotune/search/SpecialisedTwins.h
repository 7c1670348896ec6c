// Warp specialisation as a knob, for a kernel and a space that say nothing of it.

#pragma once

#include "autotune/search/ProposedSpace.h"

namespace ridge::tuner {

/// Adds a twin with `specialise_warps` for each configuration whose warps and stages allow a
/// producer, if the target has producers and the kernel has a dot in a loop. `bind` gives no kernel
/// for a configuration that cannot run.
void addSpecialisedTwins(std::vector<Config> &configs, Target target,
                         llvm::function_ref<BoundCall(const Config &)> bind);

} // namespace ridge::tuner
