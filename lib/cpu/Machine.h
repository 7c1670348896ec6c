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

  /// The width of the registers that the code really runs in: the plan's, or the host's if less.
  int nativeVectorBits = 0;

  /// The size of a core's L1 cache for data.
  int64_t l1Bytes = 0;
  /// The size of a core's L2 cache, as a power of two. Packed operands and prefetched tiles get
  /// shares of it.
  int64_t l2Bytes = 0;
  /// A buffer of this size, with another like it, overflows the last-level cache.
  int64_t uncachedBytes = 0;
  /// Whether the hardware prefetcher follows a contiguous stream best on its own, so that software
  /// prefetches from far ahead only disturb it.
  bool followsStreamsUnaided = false;
  /// Whether a core must read several streams at once to get its full memory bandwidth.
  bool needsSeveralStreams = false;

  /// Everything that makes code differ between two machines, for the key of the kernel cache.
  std::string describe() const;
  /// Whether a register holds less than a cache line. A function such as `exp` then takes longer
  /// than memory needs to deliver its operands, so its polynomial limits the loop around it.
  bool isBoundByPolynomials() const { return nativeVectorBits < 512; }
  bool has(llvm::StringRef feature) const;
  /// Whether the instructions of AVX-512 may be used. This is for selecting instructions; tuning
  /// follows the members above.
  bool hasAvx512() const { return has("avx512dq") && has("avx512bw") && has("avx512vl"); }
  /// How many elements of `bytes` bytes fill a vector register.
  int64_t lanes(unsigned bytes) const { return vectorBits / 8 / bytes; }
};

} // namespace ridge::cpu
