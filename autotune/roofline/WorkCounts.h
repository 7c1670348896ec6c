// What one launch computes and moves, whatever the device and the number of warps and stages.

#pragma once

#include "autotune/device/Pipe.h"
#include "lib/compiler/KernelModule.h"
#include "lib/core/Launch.h"

namespace ridge::autotune {

/// A count over a whole launch. The true figure lies in [low, high]; they differ where it depends
/// on data, and `high` may be infinite. Bounds use `low`, and estimates `expected`.
struct Count {
  double low = 0;
  double expected = 0;
  double high = 0;

  static Count exactly(double value) { return {value, value, value}; }
  bool isExact() const { return low == high; }

  Count &operator+=(const Count &other) {
    low += other.low;
    expected += other.expected;
    high += other.high;
    return *this;
  }
  friend Count operator+(Count a, const Count &b) { return a += b; }
};

struct WorkCounts {
  int64_t programs = 0;
  /// Operations on whole tiles, padding included.
  PerPipe<Count> issued;
  /// Operations on the elements that masks leave on.
  PerPipe<Count> useful;
  /// Bytes that loads and stores ask for, within their masks.
  Count loadedBytes, storedBytes;
  /// Distinct bytes read plus distinct bytes written: the traffic of a cold, unbounded cache.
  Count uniqueBytes;
  /// One sentence for each thing that depends on data, with its place and what was assumed.
  std::vector<std::string> assumptions;

  /// The useful operations of every pipe but `Pipe::Integer`.
  double flops() const;
};

/// Optimises `kernel` and counts its work. No memory is touched, so addresses may be made up:
/// distinct buffers need only be far apart, and `Argument::begin` and `end`, if given, limit the
/// reach of data-dependent addresses. Throws `CompilationError`.
WorkCounts countWork(KernelModule &kernel, const Launch &launch);

} // namespace ridge::autotune
