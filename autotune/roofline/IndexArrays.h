// The contents of the integer arrays that steer a launch: lengths, page tables, routing, sparse
// indices and tables of pointers.

#pragma once

#include "autotune/roofline/Column.h"
#include "lib/core/ByteRange.h"

#include <functional>
#include <map>
#include <mutex>

namespace ridge {
class Device;
} // namespace ridge

namespace ridge::autotune {

/// Copies an array when an analysis first asks for it, so that only those are read on which an
/// address, a mask, a branch or a loop depends. Any number of threads may share it.
class IndexArrays {
public:
  /// Copies the whole span of an argument, or returns false if its contents are not at hand.
  using Reader = std::function<bool(ByteRange span, std::byte *copy)>;

  explicit IndexArrays(Reader reader) : reader(std::move(reader)) {}

  /// Reads the memory of `device`, but for the arrays that overlap `unsettled`.
  static std::shared_ptr<IndexArrays> on(Device &device, std::vector<ByteRange> unsettled = {});

  /// The span as integers of `bits` bits. Null if it is not at hand, empty, or too long to follow.
  const Column *find(ByteRange span, unsigned bits);

  /// Whether it has a copy of the span.
  bool holds(ByteRange span);

  /// Keeps the copies, and reads no more: the memory may now change or be freed.
  void detach();

private:
  std::optional<Column> read(ByteRange span, unsigned bits) const;

  std::mutex mutex;
  Reader reader;
  std::map<std::tuple<uint64_t, uint64_t, unsigned>, std::optional<Column>> copies;
};

} // namespace ridge::autotune
