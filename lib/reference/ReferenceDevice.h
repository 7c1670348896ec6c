#pragma once

#include "lib/runtime/Device.h"

namespace ridge::reference {

/// Runs the front end's IR in the interpreter.
std::unique_ptr<Device> openDevice();

} // namespace ridge::reference
