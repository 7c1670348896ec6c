// What the tuner is asked to do. A workload file makes a job, and so does Python's `autotune`.

#pragma once

#include "autotune/search/Config.h"
#include "lib/core/Launch.h"
#include "lib/core/Signature.h"
#include "lib/frontend/JitFunction.h"

#include <functional>

namespace ridge::search {

/// Everything needed to compile and launch a kernel in one configuration.
struct Call {
  Signature signature;
  /// One for each entry of `signature` that is passed at launch. A pointer needs its `begin` and
  /// `end`: they are what the tuner saves, restores and compares.
  std::vector<Argument> arguments;
  Grid grid;
  /// The tuner sets the target.
  CompileOptions options;

  Launch toLaunch(void *stream = nullptr) const { return {grid, arguments, stream}; }
};

struct Candidate {
  /// How reports name it.
  Config config;
  Call call;
  /// Why it cannot run, if the caller already knows. `call` is then ignored.
  std::string defect;
};

/// A float agrees with the one expected if they differ by at most `absolute + relative *
/// |expected|`. Integers must be equal, unless `absolute` is given.
struct Tolerance {
  /// By default, what suits the least precise type that the kernel computes in.
  std::optional<double> relative;
  /// By default, `relative` times the root mean square of the expected values. Infinity turns the
  /// comparison of values off.
  std::optional<double> absolute;
};

/// Callbacks, which take a candidate's index in the job. All are optional, and all run on the
/// thread that called the tuner, outside the timed span. What they throw ends the tuning.
struct Hooks {
  /// Around every trial launch.
  std::function<void(size_t)> beforeLaunch;
  std::function<void(size_t)> afterLaunch;
  /// Replaces the tuner's own checks. It runs after one launch on the original data, and returns
  /// what is wrong with the output, or "" if nothing is.
  std::function<std::string(size_t)> checkOutput;
  /// Does to the buffers what a launch should. It runs once, on the original data, and what it
  /// leaves replaces the tuner's own checks.
  std::function<void(size_t)> reference;

  bool hasOwnCheck() const { return checkOutput || reference; }
};

struct Job {
  std::shared_ptr<const frontend::JitFunction> kernel;
  /// How reports and the results store name the problem.
  Config problem;
  /// What else the timings depend on, such as the buffers' contents. It is a part of their key.
  std::string dataKey;
  std::vector<Candidate> candidates;
  Tolerance tolerance;
  Hooks hooks;
  /// The `CUstream` to launch on.
  void *stream = nullptr;
};

} // namespace ridge::search
