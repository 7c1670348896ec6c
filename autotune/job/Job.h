// What the tuner is asked to do. A workload file makes a job, and so does Python's `autotune`.

#pragma once

#include "autotune/job/Config.h"
#include "lib/core/ByteRange.h"
#include "lib/core/Launch.h"
#include "lib/core/Signature.h"
#include "lib/frontend/JitFunction.h"

#include <functional>

namespace ridge::autotune {
class IndexArrays;
} // namespace ridge::autotune

namespace ridge::tuner {

class PrivateMemory;

/// Everything needed to compile and launch a kernel in one configuration.
struct Call {
  Signature signature;
  /// One for each entry of `signature` that is passed at launch. A pointer needs its `begin` and
  /// `end`: they are what the tuner copies and compares.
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

/// Callbacks. All are optional, and all run on the thread that called the tuner. What they throw
/// ends the tuning.
struct Hooks {
  /// Takes a candidate's index in the job, and the memory that stands in for the job's arrays.
  using Hook = std::function<void(size_t, const PrivateMemory &)>;

  /// Around every trial launch, outside the timed span.
  Hook beforeLaunch, afterLaunch;
  /// Does to the arrays what a launch should. It runs once, on the original data, and what it
  /// leaves replaces the interpreter's result in the checks.
  Hook reference;
  /// Calls `launch` as often as it likes, and returns the seconds that decide among the survivors.
  std::function<double(const std::function<void()> &launch)> timer;

  bool hasOwnCheck() const { return reference != nullptr; }
};

struct Job {
  std::shared_ptr<const frontend::JitFunction> kernel;
  /// How reports and the results store name the problem.
  Config problem;
  /// What else the timings depend on, such as the buffers' contents. It is a part of their key.
  std::string dataKey;
  std::vector<Candidate> candidates;
  /// Lets the counts follow the data. Null where none is at hand.
  std::shared_ptr<autotune::IndexArrays> indexArrays;
  Tolerance tolerance;
  Hooks hooks;
  /// The `CUstream` to launch on.
  void *stream = nullptr;

  /// The allocations that arrays are views of, where they are known and a launch may use them.
  std::vector<ByteRange> allocations;
  /// The spans of the arrays that hooks are handed, and so may write.
  std::vector<ByteRange> hookArrays;
  /// Bytes that are zero at the start of each trial.
  std::vector<ByteRange> zeroed;
  /// Whether the buffers exist only for this tuning, so that trials need no copy of them.
  bool ownsMemory = false;
  /// Whether a program is waiting to launch the winner. Then there is one even if no candidate
  /// passes its check, as long as a plain launch might be right.
  bool isLaunch = false;
};

} // namespace ridge::tuner
