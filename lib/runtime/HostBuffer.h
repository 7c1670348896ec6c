#pragma once

#include "lib/runtime/Device.h"

#include <cstddef>

namespace ridge {

/// The machine's memory in bytes, or its container's share if that is less.
size_t getHostMemoryLimit();

/// Zeroed host memory between two inaccessible pages, so that an overrun faults instead of
/// corrupting its neighbours. The data ends less than `alignment` bytes before the second page.
class HostBuffer final : public Buffer {
public:
  explicit HostBuffer(size_t bytes, size_t alignment = 64);
  HostBuffer(const HostBuffer &) = delete;
  HostBuffer &operator=(const HostBuffer &) = delete;
  ~HostBuffer() override;

  std::byte *data() const { return start; }
  uint64_t address() const override { return reinterpret_cast<uint64_t>(start); }
  size_t size() const override { return bytes; }
  void write(const void *source) override;
  void read(void *destination) const override;

private:
  std::byte *mapping = nullptr;
  size_t mappedBytes = 0;
  std::byte *start = nullptr;
  size_t bytes;
};

} // namespace ridge
