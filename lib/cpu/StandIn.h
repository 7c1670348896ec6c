#pragma once

#include "lib/runtime/Device.h"

namespace ridge::cpu {

/// The CPU in place of a GPU that has so many multiprocessors. Programs that may wait for each
/// other all run at once if they are no more than that, as they would there.
std::unique_ptr<Device> openStandIn(int64_t multiprocessors);

} // namespace ridge::cpu
