// What the back end may use: the target's description, less what the options turn off.

#pragma once

#include "dialect/layout/LinearLayout.h"
#include "lib/core/GpuArchitecture.h"

namespace ridge::gpu {

inline const GpuArchitecture &getArchitecture(const CompileOptions &options) {
  return GpuArchitecture::findNewestFor(options.target.computeCapability);
}

inline layout::ThreadBlock getThreadBlock(const CompileOptions &options) {
  return {options.numWarps, getArchitecture(options).sm.warpSize};
}

inline bool hasFloat8Instructions(const CompileOptions &options) {
  return getArchitecture(options).has(GpuArchitecture::Float8) && options.isEnabled("float8");
}

inline bool hasStmatrix(const CompileOptions &options) {
  return getArchitecture(options).has(GpuArchitecture::Stmatrix);
}

inline bool hasWgmma(const CompileOptions &options) {
  return getArchitecture(options).has(GpuArchitecture::Wgmma) && options.isEnabled("wgmma");
}

inline bool hasTcgen05(const CompileOptions &options) {
  return getArchitecture(options).has(GpuArchitecture::Tcgen05) && options.isEnabled("tcgen05");
}

inline bool hasAsyncDots(const CompileOptions &options) {
  return hasWgmma(options) || hasTcgen05(options);
}

inline bool hasBlockScales(const CompileOptions &options) {
  const GpuArchitecture &gpu = getArchitecture(options);
  return gpu.has(GpuArchitecture::BlockScales) && options.isEnabled("block-scales") &&
         hasFloat8Instructions(options) && options.isEnabled("tensor-cores") &&
         gpu.has(GpuArchitecture::Tcgen05) == hasTcgen05(options);
}

inline bool hasTma(const CompileOptions &options) {
  return getArchitecture(options).has(GpuArchitecture::Tma) && options.isEnabled("tma");
}

/// Warp specialisation needs mbarriers and `setmaxnreg`, and pays with asynchronous dots.
inline bool hasRoles(const CompileOptions &options) {
  return getArchitecture(options).has(GpuArchitecture::AsyncDots) &&
         options.isEnabled("specialise") && options.isEnabled("pipeline");
}

/// Consumers are whole warp groups, and must leave four of a block's 32 warps to the producer.
inline bool canHaveProducer(int numWarps) { return numWarps >= 4 && numWarps <= 16; }

inline bool wantsClusters(const CompileOptions &options) {
  return options.numCtas > 1 && hasRoles(options) && hasTma(options) && !options.isCooperative &&
         canHaveProducer(options.numWarps);
}

inline bool maySplitPrograms(const CompileOptions &options) {
  return wantsClusters(options) && options.isEnabled("split-programs");
}

/// It is their producers that let the programs of a cluster share loads.
inline bool specialisesEveryLoop(const CompileOptions &options) {
  return options.specialisesWarps || wantsClusters(options);
}

} // namespace ridge::gpu
