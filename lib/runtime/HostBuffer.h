#pragma once

#include "lib/runtime/Device.h"

#include "llvm/Support/Memory.h"

#include <cstddef>

namespace ridge {

/// The machine's memory in bytes, or its container's share if that is less.
size_t getHostMemoryLimit();

/// Whether this process has anything at `address`.
bool isMapped(uint64_t address);

struct HostMapping {
  ByteRange place;
  bool isWritable, isShared;
};

/// This process's readable mappings, in order of address; none if the system does not tell.
std::vector<HostMapping> listHostMappings();

/// Zeroed host memory between two inaccessible pages, so that an overrun faults instead of
/// corrupting its neighbours. The data ends less than `alignment` bytes before the second page.
class HostBuffer final : public Buffer {
public:
  explicit HostBuffer(size_t bytes, size_t alignment = 64);

  std::byte *data() const { return start; }
  uint64_t address() const override { return reinterpret_cast<uint64_t>(start); }
  size_t size() const override { return bytes; }
  void write(const void *source) override;
  void read(void *destination) const override;

private:
  llvm::sys::OwningMemoryBlock mapping;
  std::byte *start = nullptr;
  size_t bytes;
};

/// Zeroed host memory whose pages take room only once they are written. Gigabytes of inaccessible
/// addresses lie on each side, so that an offset that was meant to reach another allocation faults.
class SparseHostBuffer final : public SparseBuffer {
public:
  /// `used` are the offsets that are sure to be written. Throws `Error` if they do not fit.
  explicit SparseHostBuffer(size_t bytes, llvm::ArrayRef<ByteRange> used = {});

  std::byte *data() const { return start; }
  uint64_t address() const override { return reinterpret_cast<uint64_t>(start); }

private:
  llvm::sys::OwningMemoryBlock mapping;
  std::byte *start = nullptr;
};

} // namespace ridge
