#pragma once

#include "autotune/device/DeviceDescription.h"
#include "lib/runtime/Device.h"

namespace ridge::tuner {

/// Times launches with the caches cold or warm. Left to itself, a GPU empties its L2 before each
/// timed launch, and a CPU keeps what the last one left.
class CacheControl {
public:
  CacheControl(const autotune::DeviceDescription &device, bool isCold);

  double time(Executable &executable, const Launch &launch) const;

private:
  bool keepsGpuWarm;
  /// Reading it evicts all else from a CPU's caches. Empty where that is not wanted.
  std::vector<uint8_t> evictor;
};

} // namespace ridge::tuner
