// Decides whether two copies of a kernel's outputs agree.

#pragma once

#include "autotune/job/Job.h"
#include "lib/runtime/HostBuffer.h"

namespace ridge::tuner {

/// The contents of a buffer that a kernel may write.
struct Output {
  std::string name;
  ElementType type = ElementType::F32;
  /// Keeps `bytes` alive, if they are a copy.
  std::shared_ptr<const SparseHostBuffer> storage;
  llvm::ArrayRef<std::byte> bytes;
  /// The offsets that hold anything of use, and those of them that are known to have been written.
  ByteRanges held, written;
  /// The typical size of the partial sums that atomics left there on the way. They set the rounding
  /// error, however much of them cancels in the end.
  double partialSumSize = 0;
  /// Whether its integers are rounded from floats, so that a float's last place can move one by 1.
  bool isRounded = false;

  ByteRange getSpan() const {
    auto begin = reinterpret_cast<uint64_t>(bytes.data());
    return {begin, begin + bytes.size()};
  }
};

enum class ComparedParts : uint8_t { Written, All };

/// Says how `actual` departs from `expected`, as in "c[17] is 3.5 instead of 4 (12 of 4096 elements
/// differ)", or returns "" if it does not. Outputs are matched by name, and `tolerance.relative`
/// must be set. NaNs agree with each other.
std::string findDifference(llvm::ArrayRef<Output> actual, llvm::ArrayRef<Output> expected,
                           ComparedParts parts, const Tolerance &tolerance);

} // namespace ridge::tuner
