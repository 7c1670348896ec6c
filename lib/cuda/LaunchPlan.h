#pragma once

#include "lib/core/CompiledKernel.h"

namespace ridge::cuda {

/// What launch.c needs to know of a kernel, as a list of words that `--emit c` can also write out.
/// The words that launch.c names come first, and then those of each tensor map's recipe.
struct LaunchPlan {
  /// Throws `Error` if a recipe in the PTX is malformed.
  explicit LaunchPlan(const CompiledKernel &kernel);

  std::vector<int64_t> words;
  size_t numMaps = 0;
};

} // namespace ridge::cuda
