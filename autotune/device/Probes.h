// The loops that calibration times, built for each vector width whatever the compiler's flags.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ridge::autotune {

struct Probes {
  /// A multiple of this many bytes must be given to a sweep.
  static constexpr size_t kBlockBytes = 4096;

  /// Each does a fixed amount of work and returns it, in FLOPs or in bytes moved.
  double (*multiplyAddF32)();
  double (*multiplyAddF64)();
  /// Updates in place, then reads; each in one stream of addresses and in several. Which moves the
  /// most depends on the level: reads and writes may have separate paths, one stream may keep too
  /// few misses in flight, and several may confuse the prefetcher.
  std::array<double (*)(std::byte *data, size_t bytes), 4> sweeps;
  static constexpr size_t kFirstRead = 2;
};

/// For vectors of `vectorBits`, which this machine must be able to run.
const Probes &getProbes(int vectorBits);

/// Runs a chain of instructions that take one clock each, and returns its length.
double countClocks();

} // namespace ridge::autotune
