// The contents of the integer arrays that steer a launch: lengths, page tables, routing, sparse
// indices and tables of pointers.

#pragma once

#include "autotune/roofline/Column.h"
#include "autotune/roofline/Expression.h"
#include "lib/core/ByteRange.h"

#include <functional>
#include <map>
#include <mutex>

namespace ridge {
class Device;
} // namespace ridge

namespace ridge::autotune {

class IndexArrays;

/// One array. A short one is copied whole. Of a long one, such as a page table with a row for every
/// request that a server could hold, only the chunks are copied that a launch reads.
class IndexArray {
public:
  IndexArray(IndexArrays &owner, ByteRange span, unsigned bits);

  /// Holds every element.
  Interval getRange() const { return range; }

  /// The elements at `count` positions. Nothing if one lies outside the array, or is not at hand.
  template <typename GetPosition>
  std::optional<Column> gather(size_t count, GetPosition getPosition) const {
    const Column *chunk = nullptr;
    uint64_t first = 0;
    bool isFound = true;
    Column elements = Column::generate(count, [&](size_t index) -> int64_t {
      uint64_t position = getPosition(index);
      if (isFound && (!chunk || position - first >= chunk->size())) {
        first = position - position % chunkSize;
        chunk = position < size ? findChunk(first) : nullptr;
        isFound = chunk != nullptr;
      }
      return isFound ? (*chunk)[position - first] : 0;
    });
    return isFound ? std::optional(std::move(elements)) : std::nullopt;
  }

private:
  friend IndexArrays;

  const Column *findChunk(uint64_t first) const;

  IndexArrays &owner;
  uint64_t begin;
  unsigned bits;
  uint64_t width, size, chunkSize;
  Interval range;
  /// By the position of their first element. The owner's mutex guards them.
  mutable std::map<uint64_t, Column> chunks;
};

/// Copies an array when an analysis first asks for it, so that only those are read on which an
/// address, a mask, a branch or a loop depends. Any number of threads may share it.
class IndexArrays {
public:
  /// Copies an argument's span or a part of it, or returns false if those bytes are not at hand.
  using Reader = std::function<bool(ByteRange span, std::byte *copy)>;

  explicit IndexArrays(Reader reader) : reader(std::move(reader)) {}

  /// Reads the memory of `device`, but for the bytes that overlap `unsettled`.
  static std::shared_ptr<IndexArrays> on(Device &device, std::vector<ByteRange> unsettled = {});

  /// The span as integers of `bits` bits. Null if it is empty or not at hand.
  const IndexArray *find(ByteRange span, unsigned bits);

  /// The parts of the span that it has copied.
  std::vector<ByteRange> listCopied(ByteRange span);

  /// Keeps the copies, and reads no more: the memory may now change or be freed.
  void detach();

private:
  friend IndexArray;

  std::recursive_mutex mutex;
  Reader reader;
  std::map<std::tuple<uint64_t, uint64_t, unsigned>, IndexArray> arrays;
};

} // namespace ridge::autotune
