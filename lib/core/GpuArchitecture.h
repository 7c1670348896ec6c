#pragma once

#include <cstdint>

namespace ridge {

/// A compute capability that Ridge compiles for.
struct GpuArchitecture {
  int computeCapability;
  /// The first `.version` of PTX that knows it, times ten.
  int ptxVersion;
  /// What one SM can hold.
  int maxWarps, maxPrograms;
  int64_t sharedKibibytes;

  /// Throws `Error` if there is none.
  static const GpuArchitecture &get(int computeCapability);
};

/// From the oldest to the newest.
inline constexpr GpuArchitecture kGpuArchitectures[] = {
    {80, 70, 64, 32, 164}, {86, 71, 48, 16, 100},  {87, 74, 48, 16, 164},  {89, 78, 48, 24, 100},
    {90, 78, 64, 32, 228}, {100, 86, 64, 32, 228}, {120, 87, 48, 24, 100},
};

} // namespace ridge
