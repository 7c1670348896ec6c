#pragma once

#include "lib/emulator/ptx/FloatFormat.h"

#include <algorithm>
#include <cmath>

namespace ridge::emulator {

/// The modifiers that change what a float instruction reads and writes.
struct FloatMode {
  const FloatFormat *format = &kSingle;
  /// `.ftz`: subnormal operands and results become zero.
  bool flushes = false;
  /// `.sat`: results are clamped to [0, 1], and NaN becomes 0.
  bool saturates = false;
  /// `.relu`: negative results become 0.
  bool rectifies = false;
  /// `.satfinite`: results beyond the largest finite value become that value.
  bool staysFinite = false;

  uint64_t flush(uint64_t bits) const { return flushes ? format->flush(bits) : bits; }
  double read(uint64_t bits) const { return format->decode(flush(bits)); }

  template <typename T>
  T clamp(T value) const {
    if (saturates)
      return value > 0 ? std::min(value, T{1}) : 0;
    return rectifies && value <= 0 ? 0 : value;
  }
  uint64_t write(double value, Rounding rounding = Rounding::NearestEven) const {
    return flush(format->encode(clamp(value), rounding, staysFinite));
  }
};

/// PTX's `min` and `max`: a number beats a NaN, and -0 is less than +0.
template <typename T>
T chooseExtreme(T a, T b, bool isMax) {
  if (std::isnan(a) || std::isnan(b))
    return std::isnan(a) ? b : a;
  return (a == b ? std::signbit(a) : a < b) == isMax ? b : a;
}

} // namespace ridge::emulator
