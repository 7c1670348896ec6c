// The loops that calibration times, built for each vector width whatever the compiler's flags.

#pragma once

#include <cstddef>
#include <cstdint>

namespace ridge::autotune {

struct Probes {
  /// A multiple of this many bytes must be given to `read` and `update`.
  static constexpr size_t kBlockBytes = 4096;

  /// Each does a fixed amount of work and returns it, in FLOPs or in bytes moved.
  double (*multiplyAddF32)();
  double (*multiplyAddF64)();
  double (*read)(std::byte *data, size_t bytes);
  double (*update)(std::byte *data, size_t bytes);
};

/// The widest vectors that this machine runs.
int getHostVectorBits();

/// For vectors of `vectorBits`, which must not exceed `getHostVectorBits()`.
const Probes &getProbes(int vectorBits);

/// Runs a chain of instructions that take one clock each, and returns its length.
double countClocks();

} // namespace ridge::autotune
