// Timings of kernels, each beside what the cost model makes of the same configuration.

#pragma once

#include "autotune/roofline/GpuDemand.h"
#include "autotune/workloads/Problem.h"

#include <map>

namespace ridge::bench {

/// A card, and how it was timed.
struct Setup {
  autotune::DeviceDescription device;
  autotune::CacheState caches = autotune::CacheState::Cold;
  /// Whether Ridge's code was timed, and not Triton's.
  bool isOwn = false;

  /// The built-in card whose constants it shares.
  llvm::StringRef getFamily() const;
};

struct Timing {
  tuner::Config config;
  /// 0 where only the winner is known.
  double seconds = 0;
  double boundSeconds = 0;
  /// One for each of its group's launches.
  llvm::SmallVector<autotune::GpuDemand, 1> demands;
  /// For one that is said not to fit: the shared memory that its compiled kernel asks for.
  int64_t compiledSharedBytes = 0;

  const std::optional<autotune::Shortfall> &getShortfall() const {
    return demands.front().shortfall;
  }
  /// Infinite for one that is said not to fit.
  double estimate(const Setup &setup) const;
};

/// The configurations that competed on one problem.
struct Group {
  /// The data set, by which results are reported.
  std::string set;
  Setup *setup = nullptr;
  /// Paths. With no workload, it is the one beside the kernel.
  std::string kernel, workload;
  /// The sizes of each launch that a time covers.
  std::vector<tuner::Config> launches;
  /// Whether the fit may see it. This depends on the shape alone.
  bool isForFitting = false;
  std::vector<Timing> timings;
  /// Where there are no times: the index of the configuration that won.
  std::optional<size_t> winner;
  /// The best time of each other compiler or library, by its name.
  std::map<std::string, double> peerSeconds;

  double getBestSeconds() const;
  std::vector<double> estimate() const;
};

using Groups = std::vector<const Group *>;

/// Counts and plans every timing, after which an estimate takes a fraction of a microsecond.
/// Throws `Error`.
void modelTimings(std::vector<Group> &groups);

} // namespace ridge::bench
