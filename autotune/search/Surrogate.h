#pragma once

#include "autotune/job/Config.h"
#include "autotune/job/Timing.h"
#include "autotune/search/Shortlist.h"

namespace ridge::tuner {

/// A configuration with what is known of its speed.
struct SurrogatePoint {
  const Config *config = nullptr;
  double estimate = 0;
  std::optional<Timing> timing;
  /// Whether it may be chosen.
  bool isOpen = false;
};

/// The indices of up to `count` open points that are the most worth timing next. Those with tied
/// estimates must be adjacent.
///
/// The best estimates tend to be neighbours, so where the cost model errs, it errs for them all.
/// Its error, the logarithm of time over estimate, is therefore taken as a Gaussian process over
/// the knobs: a timing corrects the estimates near it, and leaves those far away in doubt. The
/// choice is the configuration that could be the fastest if that doubt fell its way.
std::vector<size_t> chooseByLowerConfidenceBound(llvm::ArrayRef<SurrogatePoint> points,
                                                 size_t count);

} // namespace ridge::tuner
