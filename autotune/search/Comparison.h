// Decides whether two copies of a kernel's outputs agree.

#pragma once

#include "autotune/search/Job.h"
#include "lib/runtime/HostBuffer.h"

namespace ridge::search {

/// The bytes [begin, end) of a buffer.
struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = 0;
};

/// A copy, in host memory, of a buffer that a kernel may write.
struct Output {
  std::string name;
  ElementType type = ElementType::F32;
  /// Keeps `bytes` alive.
  std::shared_ptr<const HostBuffer> storage;
  llvm::ArrayRef<std::byte> bytes;
  /// The parts that are known to have been written, in order and apart.
  std::vector<ByteRange> written;
  /// The typical size of the partial sums that atomics left there on the way. They set the rounding
  /// error, however much of them cancels in the end.
  double partialSumSize = 0;
  /// Whether its integers are rounded from floats, so that a float's last place can move one by 1.
  bool isRounded = false;
};

/// Fills an output before a check, to show what a launch leaves alone. As a float of 16 bits or
/// more, that is huge or NaN.
inline constexpr std::byte kBlankByte{0x7F};

enum class Extent : uint8_t { WrittenParts, Everything };

/// Says how `actual` departs from `expected`, as in "c[17] is 3.5 instead of 4 (12 of 4096 elements
/// differ)", or returns "" if it does not. Outputs are matched by name, and `tolerance.relative`
/// must be set. NaNs agree with each other.
std::string findDifference(llvm::ArrayRef<Output> actual, llvm::ArrayRef<Output> expected,
                           Extent extent, const Tolerance &tolerance);

} // namespace ridge::search
