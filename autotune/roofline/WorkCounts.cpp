#include "autotune/roofline/WorkCounts.h"

#include "autotune/roofline/WorkAnalysis.h"

namespace ridge::autotune {

/// A count is as good as known if its ends differ by no more than this factor.
static constexpr double kNotableSpread = 1.1;

static Count sumFlops(const PerPipe<Count> &operations) {
  Count total;
  for (Pipe pipe : kAllPipes)
    if (pipe != Pipe::Integer)
      total += operations[pipe];
  return total;
}

double WorkCounts::flops() const { return sumFlops(useful).expected; }

std::optional<WorkRange> WorkCounts::getRange() const {
  WorkRange range = {sumFlops(useful), uniqueBytes};
  auto isWide = [](const Count &count) { return count.high > kNotableSpread * count.low; };
  if (assumptions.empty() || !(isWide(range.flops) || isWide(range.uniqueBytes)))
    return std::nullopt;
  return range;
}

WorkCounts countWork(KernelModule &kernel, const Launch &launch, IndexArrays *arrays) {
  kernel.optimise();
  return WorkAnalysis(kernel.function(), launch, arrays).getCounts();
}

} // namespace ridge::autotune
