// Finds a kernel's fastest configuration from a few timings. docs/tuning.md describes the steps.

#pragma once

#include "autotune/search/Job.h"
#include "autotune/search/Tuning.h"
#include "lib/runtime/Device.h"

namespace ridge::search {

struct TuningOptions {
  /// How many configurations to keep at most; by default, `getDefaultBudget`.
  std::optional<size_t> budget;
  /// Start no further candidate after this many seconds, once one has been timed.
  std::optional<double> seconds;
  /// Prune nothing.
  bool exhaustive = false;
  /// Whether to use stored timings and compiled kernels. New timings are stored either way.
  bool useCache = true;
  /// Told what the search is doing, on the calling thread.
  std::function<void(const std::string &)> progress;
};

/// The budget for a space with this many distinct, valid configurations.
size_t getDefaultBudget(size_t numDistinct);

/// Ranks, checks and times the candidates, whose pointers address `device`'s memory. That memory
/// is left as it was found, also after an exception, so the caller launches the winner itself.
/// A candidate that fails is reported, not thrown.
Tuning tune(const Job &job, Device &device, const TuningOptions &options = {});

} // namespace ridge::search
