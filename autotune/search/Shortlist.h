// Chooses a shortlist by the predictions alone.

#pragma once

#include "autotune/search/Ranking.h"

namespace ridge::tuner {

/// Whether the cost model cannot tell two configurations apart.
bool areEstimatesTied(double a, double b);

struct Rival {
  double estimate = 0;
  /// The same for configurations that differ only in their warps and stages.
  llvm::StringRef tiles;
};

/// The indices of `count` rivals, or of all, the most promising first. Where the model errs, it
/// errs for all that it finds alike. So ties come last, and other tiles go before another variant
/// of the same ones that is hardly better.
std::vector<size_t> chooseDifferent(llvm::ArrayRef<Rival> rivals, size_t count);

/// Has ptxas, if there is one, assemble those of a shortlist of `count` that are at risk, and of
/// those that take their places. One that spills or whose `wgmma` is serialised gets a reason.
void assembleShortlist(llvm::MutableArrayRef<RankedCandidate> ranking, size_t count, const Job &job,
                       Target target);

/// Keeps `count` viable candidates without running them. One with a reason against it goes behind
/// all others of a like speed, and its estimate is raised to the winner's if it was lower.
void keepShortlist(llvm::MutableArrayRef<RankedCandidate> ranking, size_t count);

} // namespace ridge::tuner
