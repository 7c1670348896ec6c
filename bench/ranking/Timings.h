// Published timings of GEMMs, each beside what the cost model makes of the same configuration.

#pragma once

#include "autotune/roofline/GpuDemand.h"
#include "autotune/search/Problem.h"

namespace ridge::bench {

struct Timing {
  search::Config config;
  double seconds = 0;
  double boundSeconds = 0;
  autotune::GpuDemand demand;
  /// For one that is said not to fit: the shared memory that its compiled kernel asks for.
  int64_t compiledSharedBytes = 0;
};

/// The configurations that were timed on one problem.
struct Group {
  std::string card;
  /// "fp16", "bf16" or "tf32".
  std::string type;
  /// Whether it covers a whole space with a warm L2, rather than a short list with a cold one.
  bool isSweep = false;
  /// Whether the fit may see it. This depends on the shape alone.
  bool isForFitting = false;
  search::Config sizes;
  std::vector<Timing> timings;

  double getBestSeconds() const;
  /// The best time among the `kept` lowest of `estimates`, over the best time of all.
  double getRegret(llvm::ArrayRef<double> estimates, size_t kept) const;
  /// The estimate of each timing on `device`; infinite for one that is said not to fit.
  std::vector<double> estimate(const autotune::DeviceDescription &device,
                               autotune::CacheState caches) const;
};

/// Reads the columns source, device, dtype, M, N, K, layout, BLOCK_M, BLOCK_N, BLOCK_K, GROUP_M,
/// num_warps, num_stages and time_us. Leaves out fp32 without TF32, which the shipped GEMM does
/// not offer. Throws `Error`.
std::vector<Group> readTimings(const std::string &path);

/// Runs the cost model on every timing, with the kernel and workload at `kernelPath`.
void modelTimings(std::vector<Group> &groups, const std::string &kernelPath);

} // namespace ridge::bench
