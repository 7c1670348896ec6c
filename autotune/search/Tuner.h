// Finds a kernel's fastest configuration from a few timings. docs/tuning.md describes the steps.

#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/job/Job.h"
#include "autotune/roofline/Assessment.h"
#include "autotune/search/Tuning.h"
#include "lib/runtime/Device.h"

namespace ridge::tuner {

class Store;

struct TuningOptions {
  /// How many configurations to keep at most; by default `getDefaultBudget`, or with `seconds`
  /// as many as there is time for.
  std::optional<size_t> budget;
  /// Start no further candidate after this many seconds, once one has been timed.
  std::optional<double> seconds;
  /// Prune nothing, and give every candidate to the reference interpreter.
  bool exhaustive = false;
  /// What the caches hold at the start of a launch. By default a GPU's are cold and a CPU's warm.
  std::optional<autotune::CacheState> caches;
  /// Whether ptxas, if there is one, checks the shortlist for a described card.
  bool assemblesShortlist = true;
  /// Whether to use stored timings and compiled kernels. New timings are stored either way.
  bool useCache = true;
  /// Whether the results store is read and written at all.
  bool useStore = true;
  /// The store to use in place of the one in the cache folder.
  Store *store = nullptr;
  /// How long the reference interpreter may sample the programs of a candidate.
  double checkSeconds = 0.1;
  /// Told what the search is doing, on the calling thread.
  std::function<void(const std::string &)> progress;
};

/// The budget for a space with this many distinct, valid configurations.
size_t getDefaultBudget(size_t numDistinct);

/// Ranks, checks and times the candidates, whose pointers address `device`'s memory. That memory
/// is left as it was found, also after an exception, so the caller launches the winner itself.
/// A candidate that fails is reported, not thrown.
Tuning tune(const Job &job, Device &device, const TuningOptions &options = {});

/// The same under the given ceilings. With no `device` nothing is compiled or run, addresses may be
/// made up, and the winner is predicted.
Tuning tune(const Job &job, Device *device, const autotune::DeviceDescription &description,
            const TuningOptions &options = {});

/// The ceilings for a device's name, calibrated first if need be. Throws `Error`.
autotune::DeviceDescription describe(llvm::StringRef deviceName, const TuningOptions &options = {});

} // namespace ridge::tuner
