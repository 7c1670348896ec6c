#include "autotune/roofline/IndexArrays.h"

#include "lib/runtime/Device.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

namespace ridge::autotune {

/// Following more indices than this, in every configuration, would take longer than timing them.
static constexpr uint64_t kMaxElements = 1 << 23;
static constexpr uint64_t kChunkElements = 1 << 12;

IndexArray::IndexArray(IndexArrays &owner, ByteRange span, unsigned bits)
    : owner(owner), begin(span.begin), bits(bits), width(llvm::divideCeil(bits, 8)),
      size(span.size() / width), chunkSize(size > kMaxElements ? kChunkElements : size),
      range(Interval::ofType(bits)) {
  if (const Column *head = size > 0 ? findChunk(0) : nullptr; head && head->size() == size)
    range = {head->min, head->max};
}

const Column *IndexArray::findChunk(uint64_t first) const {
  std::scoped_lock lock(owner.mutex);
  if (auto found = chunks.find(first); found != chunks.end())
    return &found->second;
  if (!owner.reader || chunks.size() * chunkSize >= kMaxElements)
    return nullptr;
  uint64_t count = std::min(chunkSize, size - first);
  std::vector<std::byte> bytes(count * width);
  if (!owner.reader({begin + first * width, begin + (first + count) * width}, bytes.data()))
    return nullptr;
  return &(chunks[first] = Column::generate(count, [&](size_t i) {
             uint64_t pattern = 0;
             std::memcpy(&pattern, &bytes[i * width], width);
             return bits == 1 ? pattern != 0 : llvm::SignExtend64(pattern, bits);
           }));
}

std::shared_ptr<IndexArrays> IndexArrays::on(Device &device, std::vector<ByteRange> unsettled) {
  return std::make_shared<IndexArrays>(
      [&device, unsettled = std::move(unsettled)](ByteRange span, std::byte *copy) {
        if (llvm::any_of(unsettled, [&](ByteRange range) { return range.overlaps(span); }))
          return false;
        device.read(span.begin, copy, span.size());
        return true;
      });
}

const IndexArray *IndexArrays::find(ByteRange span, unsigned bits) {
  std::scoped_lock lock(mutex);
  const IndexArray &array =
      arrays.try_emplace({span.begin, span.end, bits}, *this, span, bits).first->second;
  return array.chunks.empty() ? nullptr : &array;
}

std::vector<ByteRange> IndexArrays::listCopied(ByteRange span) {
  std::scoped_lock lock(mutex);
  std::vector<ByteRange> parts;
  for (const auto &[key, array] : arrays) {
    if (ByteRange{std::get<0>(key), std::get<1>(key)} != span)
      continue;
    for (const auto &[first, chunk] : array.chunks)
      parts.push_back(
          {span.begin + first * array.width, span.begin + (first + chunk.size()) * array.width});
  }
  return parts;
}

void IndexArrays::detach() {
  std::scoped_lock lock(mutex);
  reader = nullptr;
}

} // namespace ridge::autotune
