#pragma once

#include "autotune/job/Config.h"

#include <array>

namespace ridge::tuner {

inline constexpr llvm::StringLiteral kSpecialiseWarps = "specialise_warps", kNumCtas = "num_ctas";

/// The knobs that go to the compiler rather than to the kernel.
inline constexpr std::array kCompilerKnobs = {kNumWarps, kNumStages, kSpecialiseWarps, kNumCtas};

inline bool isCompilerKnob(llvm::StringRef name) {
  return llvm::is_contained(kCompilerKnobs, name);
}

} // namespace ridge::tuner
