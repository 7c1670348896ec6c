#pragma once

#include "lib/runtime/Device.h"
#include "lib/transforms/Backend.h"

namespace ridge::cpu {

/// Compiles to an object file for this machine.
const Backend &getBackend();

/// Links such objects into this process and spreads their programs over the thread pool.
std::unique_ptr<Device> openDevice(Target target);

} // namespace ridge::cpu
