#include "lib/emulator/EmulatorDevice.h"

#include "lib/core/Error.h"

namespace ridge::emulator {

std::unique_ptr<Device> openDevice(Target target) {
  throw Error("there is no emulator device yet");
}

} // namespace ridge::emulator
