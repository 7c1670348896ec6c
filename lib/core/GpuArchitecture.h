// The one description of each GPU target. The compiler, the cost model, the CUDA driver, the
// emulator and Python all read it; nothing else draws conclusions from a compute capability.

#pragma once

#include "lib/core/CompiledKernel.h"
#include "lib/core/Occupancy.h"

#include <array>

namespace ridge {

struct GpuArchitecture {
  /// What a target may have beyond `mma.sync`, `ldmatrix` and `cp.async`, which all have.
  enum Feature : uint16_t {
    /// Conversions and matrix instructions for 8-bit floats.
    Float8 = 1 << 0,
    Stmatrix = 1 << 1,
    /// Atomic addition of bf16, and of vectors of up to 16 bytes.
    WideAtomics = 1 << 2,
    /// The Tensor Memory Accelerator, and the mbarriers that go with it.
    Tma = 1 << 3,
    /// The asynchronous matrix instruction of a warp group.
    Wgmma = 1 << 4,
    /// Tensor memory, and the asynchronous matrix instruction that one thread starts.
    Tcgen05 = 1 << 5,
    Tcgen05Int8 = 1 << 6,
    /// Either of the two. Code with them runs only on cards of exactly this capability.
    AsyncDots = Wgmma | Tcgen05,
    /// Matrix instructions that scale each block of 16 or 32 elements. Code with them runs at most
    /// on the cards of one major capability.
    BlockScales = 1 << 7,
    /// TMA's copies of rows that are given by their numbers.
    TmaGather = 1 << 8,
    TmaScatter = 1 << 9,
  };

  int computeCapability;
  /// The first `.version` of PTX that knows it, times ten.
  int ptxVersion;
  SmLimits sm;
  unsigned features = 0;
  /// Global memory moves in sectors, and is cached in lines.
  int sectorBytes = 32, cacheLineBytes = 128;

  bool has(Feature feature) const { return features & feature; }

  /// Throws `Error` if there is none.
  static const GpuArchitecture &get(int computeCapability);
  static const GpuArchitecture &of(const Target &target) { return get(target.computeCapability); }
  /// The newest one whose code a card of this capability runs; the oldest if it runs none.
  static const GpuArchitecture &findNewestFor(int computeCapability);
};

/// The size of the thread block that runs one program of a kernel for a GPU.
inline int countThreads(const CompiledKernel &kernel) {
  return kernel.numWarps * GpuArchitecture::of(kernel.target).sm.warpSize;
}

/// From the oldest to the newest.
inline constexpr auto kGpuArchitectures = [] {
  using enum GpuArchitecture::Feature;
  auto makeSm = [](int maxPrograms, int maxWarps, int64_t sharedKibibytes) {
    SmLimits sm = {maxPrograms, maxWarps, 64 * 1024, 255, sharedKibibytes * 1024};
    sm.maxSharedBytesPerProgram = sm.sharedBytes - sm.reservedSharedBytes;
    return sm;
  };
  unsigned sinceHopper = Float8 | Stmatrix | WideAtomics | Tma;
  unsigned sinceBlackwell = sinceHopper | BlockScales | TmaGather;
  return std::to_array<GpuArchitecture>({
      {80, 70, makeSm(32, 64, 164)},
      {86, 71, makeSm(16, 48, 100)},
      {87, 74, makeSm(16, 48, 164)},
      {89, 78, makeSm(24, 48, 100), Float8},
      {90, 78, makeSm(32, 64, 228), sinceHopper | Wgmma},
      {100, 86, makeSm(32, 64, 228), sinceBlackwell | TmaScatter | Tcgen05 | Tcgen05Int8},
      {103, 88, makeSm(32, 64, 228), sinceBlackwell | TmaScatter | Tcgen05},
      {120, 87, makeSm(24, 48, 100), sinceBlackwell},
  });
}();

} // namespace ridge
