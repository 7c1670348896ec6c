#include "autotune/checking/CacheControl.h"

#include "lib/cuda/CudaDevice.h"
#include "lib/runtime/ThreadPool.h"

namespace ridge::tuner {

/// Caches do not always evict their oldest line, so it takes this many times their size.
static constexpr double kEvictionFactor = 2;
static constexpr size_t kLineBytes = 64;

CacheControl::CacheControl(const autotune::DeviceDescription &device, bool isCold)
    : keepsGpuWarm(device.isGpu() && !isCold) {
  if (device.isGpu() || !isCold)
    return;
  double capacity = 0;
  for (const autotune::MemoryLevel &level : device.memory)
    capacity += level.capacity;
  // Pages that were never written would all be one page of zeros.
  evictor.assign(static_cast<size_t>(kEvictionFactor * capacity), 1);
}

double CacheControl::time(Executable &executable, const Launch &launch) const {
  if (keepsGpuWarm)
    return cuda::timeWarm(executable, launch);
  if (!evictor.empty()) {
    size_t part = evictor.size() / numThreads();
    runTogether(numThreads(), [&](unsigned thread) {
      const volatile uint8_t *bytes = evictor.data() + thread * part;
      for (size_t offset = 0; offset < part; offset += kLineBytes)
        static_cast<void>(bytes[offset]);
    });
  }
  return executable.time(launch);
}

} // namespace ridge::tuner
