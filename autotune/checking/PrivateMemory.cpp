#include "autotune/checking/PrivateMemory.h"

#include "lib/core/Error.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

namespace ridge::tuner {

static constexpr uint64_t kPageBytes = 4096;
/// The host holds each byte this often: the caller's, the original, the copy and a checked output.
static constexpr uint64_t kCopiesOnHost = 4;

uint64_t PrivateMemory::Region::origin() const { return llvm::alignDown(place.begin, kPageBytes); }

PrivateMemory::PrivateMemory(Device &device, std::vector<ByteRange> places,
                             std::vector<ByteRange> zeroed, bool isInPlace)
    : device(device), zeroed(unite(std::move(zeroed))), isInPlace(isInPlace) {
  // A null pointer stays null.
  for (ByteRange place : mergeOverlapping(std::move(places)))
    if (place.begin != 0)
      regions.push_back({place});
}

const PrivateMemory::Region *PrivateMemory::find(ByteRange span) const {
  auto found =
      llvm::find_if(regions, [&](const Region &region) { return region.place.contains(span); });
  return found == regions.end() ? nullptr : &*found;
}

void PrivateMemory::add(Region &region, const ByteRanges &pages) {
  heldBytes += countBytes(pages);
  if (!isInPlace && heldBytes > getHostMemoryLimit() / kCopiesOnHost)
    throw Error(llvm::formatv("{0} bytes are too many for this machine", heldBytes));
  llvm::append_range(region.held, pages);
  region.held = unite(std::move(region.held));

  uint64_t origin = region.origin(), size = region.place.end - origin;
  ByteRanges used = relativeTo(origin, region.held);
  if (!isInPlace) {
    region.copy.reset();
    region.copy = device.allocateSparse(size, used);
    region.isChanged = true;
  }
  if (!region.original)
    region.original = std::make_unique<SparseHostBuffer>(size, used);
  for (ByteRange range : pages)
    readOriginal(range.begin, region.original->data() + (range.begin - origin), range.size());
}

bool PrivateMemory::hold(std::vector<ByteRange> addresses) {
  for (ByteRange &range : addresses)
    range = {llvm::alignDown(range.begin, kPageBytes), llvm::alignTo(range.end, kPageBytes)};
  addresses = unite(std::move(addresses));
  bool hasGrown = false;
  for (Region &region : regions) {
    ByteRanges pages = subtract(intersect(region.place, addresses), region.held);
    if (pages.empty() && region.original)
      continue;
    try {
      add(region, pages);
    } catch (const KernelFault &) {
      throw;
    } catch (const Error &error) {
      throw Uncontained(std::string("there is no room for a copy of what the kernel touches (") +
                        error.what() + ")");
    }
    hasGrown = true;
  }
  return hasGrown;
}

ByteRanges PrivateMemory::getHeld(ByteRange span) const {
  const Region *region = find(span);
  return region ? intersect(span, region->held) : ByteRanges();
}

Argument PrivateMemory::translate(const Argument &pointer) const {
  const Region *region = find(getSpan(pointer));
  uint64_t shift = region ? region->shift() : 0;
  return {pointer.bits + shift, pointer.begin + shift, pointer.end + shift};
}

std::shared_ptr<const SparseBuffer> PrivateMemory::share(ByteRange span) const {
  const Region *region = find(span);
  return region ? region->copy : nullptr;
}

void PrivateMemory::readOriginal(uint64_t address, void *destination, size_t bytes) const {
  device.read(address, destination, bytes);
  for (ByteRange range : intersect(ByteRange{address, address + bytes}, zeroed))
    std::memset(static_cast<std::byte *>(destination) + (range.begin - address), 0, range.size());
}

void PrivateMemory::markChanged(ByteRange span) {
  for (Region &region : regions)
    region.isChanged |= region.place.contains(span);
}

void PrivateMemory::reset(std::optional<ByteRange> span) {
  for (Region &region : regions) {
    if (!region.isChanged || (span && !region.place.contains(*span)))
      continue;
    region.isChanged = false;
    for (ByteRange range : region.held)
      device.write(range.begin + region.shift(),
                   region.original->data() + (range.begin - region.origin()), range.size());
  }
}

} // namespace ridge::tuner
