#pragma once

#include "lib/emulator/Counters.h"
#include "lib/runtime/Device.h"

namespace ridge::emulator {

/// Runs PTX in the emulator, with every check on.
std::unique_ptr<Device> openDevice(Target target);

/// The counters of an executable's latest launch, or null if it has not run in the emulator.
const Profile *lastProfile(const Executable &executable);

} // namespace ridge::emulator
