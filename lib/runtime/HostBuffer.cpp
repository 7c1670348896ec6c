#include "lib/runtime/HostBuffer.h"

#include "lib/core/Error.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>
#include <fstream>
#include <sys/mman.h>
#include <sys/resource.h>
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

bool isMapped(uint64_t address) {
  auto *page = reinterpret_cast<void *>(llvm::alignDown(address, sysconf(_SC_PAGESIZE)));
  unsigned char isResident = 0;
  return mincore(page, 1, &isResident) == 0;
}

std::vector<HostMapping> listHostMappings() {
  std::vector<HostMapping> mappings;
  // Each line starts as "7f10-7f20 rw-s".
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    llvm::StringRef rest = line;
    if (ByteRange place; !rest.consumeInteger(16, place.begin) && rest.consume_front("-") &&
                         !rest.consumeInteger(16, place.end) && rest.consume_front(" r"))
      mappings.push_back({place, rest[0] == 'w', rest[2] == 's'});
  }
  return mappings;
}

static Error outOfMemory(size_t bytes) {
  return Error(llvm::formatv("cannot allocate {0} bytes; this machine has {1}", bytes,
                             getHostMemoryLimit()));
}

/// Reserves inaccessible addresses. The block's base is null if the system has none.
static llvm::sys::MemoryBlock reserveAddresses(size_t bytes, int flags = 0) {
  void *base = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  return {base == MAP_FAILED ? nullptr : base, bytes};
}

HostBuffer::HostBuffer(size_t bytes, size_t alignment) : bytes(bytes) {
  if (bytes > getHostMemoryLimit())
    throw outOfMemory(bytes);
  size_t page = sysconf(_SC_PAGESIZE), usable = llvm::alignTo(bytes, page);
  mapping = llvm::sys::OwningMemoryBlock(reserveAddresses(usable + 2 * page));
  auto *base = static_cast<std::byte *>(mapping.base());
  if (!base || mprotect(base + page, usable, PROT_READ | PROT_WRITE) != 0)
    throw outOfMemory(bytes);
  // Only a hint, and the one that NumPy gives for large arrays.
  madvise(base + page, usable, MADV_HUGEPAGE);
  start = base + page + usable - llvm::alignTo(bytes, alignment);
}

void HostBuffer::write(const void *source) { std::memcpy(start, source, bytes); }

void HostBuffer::read(void *destination) const { std::memcpy(destination, start, bytes); }

static constexpr size_t kHugePageBytes = 2 << 20;

/// As far as a 32-bit offset reaches, or a small share of the addresses if those are limited.
static size_t getGuardBytes() {
  rlimit addresses = {};
  getrlimit(RLIMIT_AS, &addresses);
  return llvm::alignTo(std::min<uint64_t>(uint64_t{16} << 30, addresses.rlim_cur / 1024),
                       kHugePageBytes);
}

SparseHostBuffer::SparseHostBuffer(size_t bytes, llvm::ArrayRef<ByteRange> used) {
  if (countBytes(used) > getHostMemoryLimit())
    throw outOfMemory(countBytes(used));
  size_t guard = getGuardBytes();
  mapping = llvm::sys::OwningMemoryBlock(
      reserveAddresses(bytes + 2 * guard + kHugePageBytes, MAP_NORESERVE));
  start = reinterpret_cast<std::byte *>(
      llvm::alignTo(reinterpret_cast<uint64_t>(mapping.base()) + guard, kHugePageBytes));
  if (!mapping.base() || mprotect(start, bytes, PROT_READ | PROT_WRITE) != 0)
    throw outOfMemory(bytes);
  // Huge pages would multiply the memory that scattered writes take.
  madvise(start, bytes, countBytes(used) >= bytes / 2 ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

} // namespace ridge
