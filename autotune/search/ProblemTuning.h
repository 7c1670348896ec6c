// The whole way from a kernel file and its workload to a tuning.

#pragma once

#include "autotune/search/Tuner.h"
#include "autotune/workloads/Problem.h"

namespace ridge::tuner {

using ConfigChooser = std::function<std::vector<Config>(const Problem &)>;

struct ProblemRequest {
  ProblemFiles files;
  /// They replace the defaults in the workload's `[problem]`.
  Config sizes;
  /// Any name that `describe` takes.
  std::string device;
  /// The optimisations to leave out.
  std::set<std::string> disabled;
  /// Gives the candidates. Without it they are those of `listCandidates`.
  ConfigChooser chooseConfigs;
};

/// The workload's space, with the knobs that the tuner adds for this target.
std::vector<Config> listCandidates(const Problem &problem, Target target);

/// Opens the device, makes the problem's buffers there, and tunes. Throws `Error`.
Tuning tuneProblem(const ProblemRequest &request, const TuningOptions &options = {});

} // namespace ridge::tuner
