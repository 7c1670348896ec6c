#pragma once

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
  friend Count operator*(const Count &count, double factor) {
    return factor == 0 ? Count()
                       : Count{count.low * factor, count.expected * factor, count.high * factor};
  }
};

/// What a launch may do, where that depends on data that is not at hand.
struct WorkRange {
  Count flops, uniqueBytes;
};

} // namespace ridge::autotune
