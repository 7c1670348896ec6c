#pragma once

#include "lib/runtime/Device.h"

namespace ridge::emulator {

/// Runs PTX in the emulator, with every check on.
std::unique_ptr<Device> openDevice(Target target);

} // namespace ridge::emulator
