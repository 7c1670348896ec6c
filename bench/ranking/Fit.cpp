#include "bench/ranking/Fit.h"

namespace ridge::bench {

using namespace autotune;

/// Configurations whose estimates differ by this share are nearly as likely to be picked.
static constexpr double kPickSoftness = 0.04;
/// What an error in the times counts for beside regret, both as logarithms.
static constexpr double kErrorWeight = 0.4;
/// The same for the square of the regret, which keeps the worst shape down.
static constexpr double kSquareWeight = 3;
/// The same for the regret of a shortlist, which only a spread of good configurations keeps down.
static constexpr double kShortlistWeight = 3;
static constexpr size_t kShortlistLength = 3;
/// A sweep has 150 times the configurations of a short list.
static constexpr double kSweepWeight = 25;
static constexpr double kMinLaunchSeconds = 1e-6, kMaxLaunchSeconds = 8e-6;
static constexpr double kFirstStep = 0.4, kLastStep = 0.02;
static constexpr double kMinGain = 1e-5;

/// The regret of a pick that is drawn with a preference for low estimates, which unlike that of
/// the first pick changes smoothly; plus that of a shortlist, and the mean error.
static double getLoss(const Group &group, const DeviceDescription &device) {
  std::vector<double> estimates =
      group.estimate(device, group.isSweep ? CacheState::Warm : CacheState::Cold);
  // Sweeps were replayed from CUDA graphs, which launch at almost no cost.
  for (double &estimate : estimates)
    estimate -= group.isSweep ? device.launchSeconds - kMinLaunchSeconds : 0;
  double least = *llvm::min_element(estimates), best = group.getBestSeconds();
  double chances = 0, regret = 0, error = 0;
  for (auto [estimate, timing] : llvm::zip(estimates, group.timings)) {
    if (std::isinf(estimate))
      continue;
    double chance = std::pow(least / estimate, 1 / kPickSoftness);
    chances += chance;
    regret += chance * std::log(timing.seconds / best);
    error += std::abs(std::log(estimate / timing.seconds));
  }
  if (chances == 0)
    return 0;
  regret /= chances;
  return regret + kSquareWeight * regret * regret + kErrorWeight * error / estimates.size() +
         kShortlistWeight * std::log(group.getRegret(estimates, kShortlistLength));
}

static double getLoss(llvm::ArrayRef<const Group *> groups, const DeviceDescription &device) {
  double loss = 0, weights = 0;
  for (const Group *group : groups) {
    double weight = group->isSweep ? kSweepWeight : 1;
    loss += weight * getLoss(*group, device);
    weights += weight;
  }
  return loss / weights;
}

void fitCosts(DeviceDescription &device, llvm::ArrayRef<const Group *> groups) {
  struct Unknown {
    double *value;
    double min, max;
  };
  std::vector<Unknown> unknowns = {{&device.launchSeconds, kMinLaunchSeconds, kMaxLaunchSeconds}};
  for (const GpuCosts::Constant &constant : GpuCosts::getConstants())
    unknowns.push_back({&(device.costs.*constant.member), constant.min, constant.max});

  double loss = getLoss(groups, device);
  auto tryScaling = [&](const Unknown &unknown, double factor) {
    double before = *unknown.value;
    *unknown.value = std::clamp(before * factor, unknown.min, unknown.max);
    double changed = *unknown.value == before ? loss : getLoss(groups, device);
    if (changed < loss - kMinGain) {
      loss = changed;
      return true;
    }
    *unknown.value = before;
    return false;
  };
  // One constant at a time, in steps that halve once none of them helps.
  for (double step = kFirstStep; step >= kLastStep;) {
    bool hasMoved = false;
    for (const Unknown &unknown : unknowns)
      hasMoved |= tryScaling(unknown, 1 + step) || tryScaling(unknown, 1 / (1 + step));
    step /= hasMoved ? 1 : 2;
  }
}

} // namespace ridge::bench
