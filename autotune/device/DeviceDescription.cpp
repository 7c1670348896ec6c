#include "autotune/device/DeviceDescription.h"

#include "llvm/ADT/STLExtras.h"

namespace ridge::autotune {

const MemoryLevel *DeviceDescription::findLevel(llvm::StringRef levelName) const {
  auto found =
      llvm::find_if(memory, [&](const MemoryLevel &level) { return level.name == levelName; });
  return found == memory.end() ? nullptr : &*found;
}

Pipe DeviceDescription::resolve(Pipe pipe) const {
  if (peak[pipe] > 0 || pipe == Pipe::F32)
    return pipe;
  switch (pipe) {
  case Pipe::TensorF16Acc16:
  case Pipe::TensorF8:
    return resolve(Pipe::TensorF16);
  case Pipe::TensorF4:
    return resolve(Pipe::TensorF8);
  case Pipe::TensorF64:
    return resolve(Pipe::F64);
  default:
    return Pipe::F32;
  }
}

double DeviceDescription::getUnitPeak(Pipe pipe, double busyUnits) const {
  return peak[resolve(pipe)] * std::min(loneSpeedup / units, 1 / std::max(busyUnits, 1.0));
}

} // namespace ridge::autotune
