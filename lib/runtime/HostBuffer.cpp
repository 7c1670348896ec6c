#include "lib/runtime/HostBuffer.h"

#include "lib/core/Error.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>
#include <fstream>
#include <sys/mman.h>
#include <unistd.h>

namespace ridge {

size_t getHostMemoryLimit() {
  static const size_t limit = [] {
    size_t bytes = sysconf(_SC_PAGESIZE) * sysconf(_SC_PHYS_PAGES);
    for (const char *file :
         {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
      if (size_t share = 0; std::ifstream(file) >> share)
        bytes = std::min(bytes, share);
    return bytes;
  }();
  return limit;
}

HostBuffer::HostBuffer(size_t bytes, size_t alignment) : bytes(bytes) {
  size_t page = sysconf(_SC_PAGESIZE);
  size_t installed = getHostMemoryLimit();
  auto outOfMemory = [&] {
    return Error(
        llvm::formatv("cannot allocate {0} bytes; this machine has {1}", bytes, installed).str());
  };
  if (bytes > installed)
    throw outOfMemory();

  size_t usable = llvm::alignTo(bytes, page);
  mappedBytes = usable + 2 * page;
  void *memory = mmap(nullptr, mappedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    throw outOfMemory();
  mapping = static_cast<std::byte *>(memory);
  if (mprotect(mapping + page, usable, PROT_READ | PROT_WRITE) != 0) {
    munmap(mapping, mappedBytes);
    throw outOfMemory();
  }
  // Only a hint, and the one that NumPy gives for large arrays.
  madvise(mapping + page, usable, MADV_HUGEPAGE);
  start = mapping + page + usable - llvm::alignTo(bytes, alignment);
}

HostBuffer::~HostBuffer() { munmap(mapping, mappedBytes); }

void HostBuffer::write(const void *source) { std::memcpy(start, source, bytes); }

void HostBuffer::read(void *destination) const { std::memcpy(destination, start, bytes); }

} // namespace ridge
