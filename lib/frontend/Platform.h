#pragma once

#include "lib/core/Target.h"

namespace ridge::frontend {

class JitFunction;

/// What a kernel may ask about where it will run, and whether it has asked. The IR of one that has
/// not serves every target and number of warps.
class Platform {
public:
  explicit Platform(const CompileOptions &options = {})
      : target(options.target), numWarps(options.numWarps) {}

  const Target &askTarget() {
    knowsTarget = true;
    return target;
  }
  int askNumWarps() {
    knowsNumWarps = true;
    return numWarps;
  }

  /// Whether the kernel would have had the same answers under `options`.
  bool suits(const CompileOptions &options) const {
    return (!knowsTarget || options.target == target) &&
           (!knowsNumWarps || options.numWarps == numWarps);
  }

private:
  Target target;
  int numWarps;
  bool knowsTarget = false, knowsNumWarps = false;
};

/// Whether the kernel or a function that it names mentions `num_warps` or `num_threads` of
/// `tl.extra`. Only then does the number of warps matter on a CPU.
bool mayAskNumWarps(const JitFunction &kernel);

} // namespace ridge::frontend
