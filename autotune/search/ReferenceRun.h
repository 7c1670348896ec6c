#pragma once

#include "autotune/search/Comparison.h"
#include "autotune/search/KernelTraits.h"

namespace ridge::search {

/// What the reference interpreter makes of a call.
struct ReferenceRun {
  /// The buffers that the kernel may write, with the parts that the interpreted programs wrote.
  /// Unless that is the whole grid, the other parts hold nothing of use.
  std::vector<Output> outputs;
  int64_t numPrograms = 0;
  bool isWholeGrid = false;
  /// Why `outputs` cannot be compared with a launch's, if so.
  std::string obstacle;
};

/// Interprets a call on a copy of `device`'s memory, which is not changed. It runs as many programs
/// as `seconds` allow, and at least the last, which is where edges lie. Throws `KernelFault`.
ReferenceRun runReference(const frontend::JitFunction &kernel, const Call &call,
                          const KernelTraits &traits, Device &device, double seconds);

} // namespace ridge::search
