#pragma once

#include "lib/core/Target.h"

#include <vector>

namespace ridge::cpu {

/// The processor that code is planned and compiled for: always this host, since the code runs here.
///
/// A target's `vectorBits` sets the plan. Below the host's width it also turns the wider
/// instructions off, and above it LLVM splits each vector, so every plan runs on any host.
struct Machine {
  static Machine forTarget(Target target);

  /// LLVM's names for the processor, and its features as `+name` or `-name`.
  std::string processor;
  std::vector<std::string> features;
  int vectorBits = 0;
  int numVectorRegisters = 0;
  /// Whether dots may use the instructions that add several narrow products into each lane.
  bool groupsProducts = true;

  bool has(llvm::StringRef feature) const;
  /// Whether the intrinsics on 512-bit registers may be used.
  bool hasAvx512() const { return has("avx512dq") && has("avx512bw") && has("avx512vl"); }
  /// How many elements of `bytes` bytes fill a vector register.
  int64_t lanes(unsigned bytes) const { return vectorBits / 8 / bytes; }
};

} // namespace ridge::cpu
