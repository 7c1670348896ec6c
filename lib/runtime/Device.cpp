#include "lib/runtime/Device.h"

#include "lib/runtime/HostBuffer.h"

#include <chrono>

namespace ridge {

double Executable::time(const Launch &launch) {
  auto start = std::chrono::steady_clock::now();
  this->launch(launch);
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::unique_ptr<Buffer> Device::allocate(size_t bytes) {
  return std::make_unique<HostBuffer>(bytes);
}

} // namespace ridge
