// How launches are timed.

#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <chrono>
#include <functional>
#include <vector>

namespace ridge::search {

/// Repeated timings of one launch, in seconds.
struct Timing {
  double median = 0;
  double lowerQuartile = 0;
  double upperQuartile = 0;
  int64_t repeats = 0;
  /// The best that was seen. Disturbances only add time, so this shows who deserves another look.
  /// It is not stored.
  double fastest = 0;

  static Timing of(std::vector<double> samples);

  /// Half the distance between the quartiles, as a share of the median.
  double spread() const { return median > 0 ? (upperQuartile - lowerQuartile) / 2 / median : 0; }
  /// Whether the two cannot be told apart: their quartile ranges overlap, or nearly so.
  bool isTiedWith(const Timing &other) const;
};

/// Launches once, and returns how long that took.
using Stopwatch = std::function<double()>;

/// A quick timing after a warm-up, which stops early if the launch is far slower than `best`.
Timing screen(const Stopwatch &launch, double best);

/// A second such timing, some time after `first`. A disturbance only ever slows a launch, and can
/// outlast a quick timing, so the lower of the two stands.
Timing screenAgain(const Stopwatch &launch, const Timing &first, double best);

/// Times the launches in turns, so that a drifting clock or a busy neighbour slows all alike.
/// `expected` is about how long the fastest takes. Turns that were disturbed are taken again.
std::vector<Timing> timeInterleaved(llvm::ArrayRef<Stopwatch> launches, double expected);

/// Wall-clock time since its construction.
class Elapsed {
public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start).count(); }

private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start = Clock::now();
};

} // namespace ridge::search
