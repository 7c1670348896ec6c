#include "autotune/roofline/IndexArrays.h"

#include "lib/runtime/Device.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

namespace ridge::autotune {

/// Following more indices than this, in every configuration, would take longer than timing them.
static constexpr uint64_t kMaxElements = 1 << 23;

std::shared_ptr<IndexArrays> IndexArrays::on(Device &device, std::vector<ByteRange> unsettled) {
  return std::make_shared<IndexArrays>(
      [&device, unsettled = std::move(unsettled)](ByteRange span, std::byte *copy) {
        if (llvm::any_of(unsettled, [&](ByteRange range) { return range.overlaps(span); }))
          return false;
        device.read(span.begin, copy, span.size());
        return true;
      });
}

std::optional<Column> IndexArrays::read(ByteRange span, unsigned bits) const {
  uint64_t width = llvm::divideCeil(bits, 8), count = span.size() / width;
  if (!reader || count == 0 || count > kMaxElements)
    return std::nullopt;
  std::vector<std::byte> bytes(span.size());
  if (!reader(span, bytes.data()))
    return std::nullopt;
  return Column::generate(count, [&](size_t i) {
    uint64_t pattern = 0;
    std::memcpy(&pattern, &bytes[i * width], width);
    return bits == 1 ? pattern != 0 : llvm::SignExtend64(pattern, bits);
  });
}

const Column *IndexArrays::find(ByteRange span, unsigned bits) {
  std::scoped_lock lock(mutex);
  std::tuple key(span.begin, span.end, bits);
  auto found = copies.find(key);
  if (found == copies.end())
    found = copies.emplace(key, read(span, bits)).first;
  return found->second ? &*found->second : nullptr;
}

bool IndexArrays::holds(ByteRange span) {
  std::scoped_lock lock(mutex);
  return llvm::any_of(copies, [&](const auto &entry) {
    auto [begin, end, bits] = entry.first;
    return entry.second && ByteRange{begin, end} == span;
  });
}

void IndexArrays::detach() {
  std::scoped_lock lock(mutex);
  reader = nullptr;
}

} // namespace ridge::autotune
