#include "bench/ranking/Fit.h"

#include "lib/runtime/ThreadPool.h"

#include <numeric>
#include <valarray>

namespace ridge::bench {

using namespace autotune;
using Vector = std::valarray<double>;

/// Configurations whose estimates differ by these shares are nearly as likely to be picked first,
/// to be in a shortlist, and to rank above a known winner.
static constexpr double kPickSoftness = 0.01, kShortlistSoftness = 0.08, kRankSoftness = 0.012;
/// What the other parts of the loss count for beside the first pick's regret: its square, which
/// keeps the worst shape down; a shortlist without a good configuration; the error of the times; a
/// known winner that misses the shortlist, and its rank; and leaving the middle of the ranges.
static constexpr double kSquareWeight = 6, kShortlistWeight = 0.022, kErrorWeight = 0.3;
static constexpr double kMissedWinnerWeight = 0.65, kRankWeight = 0.11, kPull = 1.5e-4;
static constexpr double kGoodRegret = 0.03, kShortlistLength = 10;
/// Errors below this are taken for noise.
static constexpr double kNoise = 0.1;
static constexpr double kMinLaunchSeconds = 5e-7, kMaxLaunchSeconds = 2e-5;
/// The fit sees so many problems of a set, and of a large space so many of the lowest estimates
/// and of the lowest times.
static constexpr size_t kMaxProblems = 450, kMaxWinners = 200, kMaxConfigs = 64;
static constexpr int kRounds = 2, kStepsPerRound = 25;

/// Each set counts as a whole, whatever its size. Ridge's own code comes first.
static double getWeight(const Group &group) {
  static const std::map<llvm::StringRef, double> kWeights = {
      {"Ridge's code", 4},     {"GEMM", 3},        {"GEMM sweeps", 0.4},     {"tf32 GEMM", 0.15},
      {"row kernels", 0.5},    {"attention", 0.6}, {"empty attention", 0.2}, {"experts, even", 0.6},
      {"experts, routed", 0.6}};
  auto found = kWeights.find(group.set);
  return found == kWeights.end() ? 1 : found->second;
}

namespace {

/// The part of a group that matters to the loss.
struct Sample {
  const Group *group;
  size_t setup;
  double weight;
  /// A known winner comes first.
  std::vector<const Timing *> timings;
  /// The logarithms of their times over the best.
  Vector regrets;
};

class Fitter {
public:
  Fitter(llvm::ArrayRef<Setup *> setups, const Groups &groups);
  void descend();

private:
  /// Sets the constants. Each coordinate runs over all numbers as its constant over its range.
  void apply(const Vector &point, size_t index, Setup &setup) const;
  double getLoss(const Vector &point) const;
  Vector getGradient(const Vector &point, double loss) const;

  llvm::ArrayRef<Setup *> setups;
  llvm::ArrayRef<GpuCosts::Constant> constants = GpuCosts::getConstants();
  std::vector<Sample> samples;
  /// For each setup, whether some time is short enough to show its launch time.
  std::vector<bool> hasShortTimes;
};

} // namespace

static double toValue(double coordinate, double min, double max) {
  return min * std::pow(max / min, 1 / (1 + std::exp(-coordinate)));
}

static double toCoordinate(double value, double min, double max) {
  double share = std::clamp(std::log(value / min) / std::log(max / min), 0.02, 0.98);
  return std::log(share / (1 - share));
}

static Sample takeSample(const Group &group) {
  std::vector<double> estimates = group.estimate();
  auto order = llvm::to_vector(llvm::seq(estimates.size()));
  llvm::erase_if(order, [&](size_t index) { return std::isinf(estimates[index]); });
  llvm::SetVector<size_t> chosen;
  if (group.winner && !llvm::is_contained(order, *group.winner))
    return {};
  if (group.winner)
    chosen.insert(*group.winner);
  std::ranges::sort(order, {}, [&](size_t index) { return estimates[index]; });
  chosen.insert_range(llvm::ArrayRef(order).take_front(kMaxConfigs));
  if (!group.winner) {
    std::ranges::sort(order, {}, [&](size_t index) { return group.timings[index].seconds; });
    chosen.insert_range(llvm::ArrayRef(order).take_front(kMaxConfigs));
  }

  Sample sample{.group = &group, .regrets = Vector(chosen.size())};
  double best = group.getBestSeconds();
  for (auto [place, index] : llvm::enumerate(chosen)) {
    sample.timings.push_back(&group.timings[index]);
    sample.regrets[place] = group.winner ? 0 : std::log(group.timings[index].seconds / best);
  }
  return sample;
}

Fitter::Fitter(llvm::ArrayRef<Setup *> setups, const Groups &groups)
    : setups(setups), hasShortTimes(setups.size()) {
  std::map<std::string, size_t> counts;
  for (const Group *group : groups) {
    if (counts[group->set] == (group->winner ? kMaxWinners : kMaxProblems))
      continue;
    Sample sample = takeSample(*group);
    sample.setup = llvm::find(setups, group->setup) - setups.begin();
    if (!sample.timings.empty()) {
      ++counts[group->set];
      if (!group->winner && group->getBestSeconds() < kMaxLaunchSeconds)
        hasShortTimes[sample.setup] = true;
      samples.push_back(std::move(sample));
    }
  }
  double total = 0;
  for (Sample &sample : samples)
    total += sample.weight = getWeight(*sample.group) / counts[sample.group->set];
  for (Sample &sample : samples)
    sample.weight /= total;
}

void Fitter::apply(const Vector &point, size_t index, Setup &setup) const {
  for (auto [place, constant] : llvm::enumerate(constants))
    setup.device.costs.*constant.member = toValue(point[place], constant.min, constant.max);
  if (hasShortTimes[index])
    setup.device.launchSeconds =
        toValue(point[constants.size() + index], kMinLaunchSeconds, kMaxLaunchSeconds);
}

/// Unlike the regret of the first pick, that of a pick which is drawn with a preference for low
/// estimates changes smoothly with the constants.
static double getSampleLoss(const Sample &sample, const Setup &setup) {
  Vector logs(sample.timings.size());
  for (auto [index, timing] : llvm::enumerate(sample.timings))
    logs[index] = std::log(timing->estimate(setup));
  if (sample.group->winner) {
    double rank = 0.5 + (1 / (1 + std::exp((logs - logs[0]) / kRankSoftness))).sum();
    double odds = std::pow(rank / (kShortlistLength + 1), 3);
    return kMissedWinnerWeight * odds / (1 + odds) + kRankWeight * std::log(3 + rank);
  }

  auto expect = [&](const Vector &values, double softness) {
    Vector chances = std::exp((logs.min() - logs) / softness);
    return (chances * values).sum() / chances.sum();
  };
  const Vector &regrets = sample.regrets;
  Vector errors = logs - regrets - std::log(sample.timings.front()->seconds) + regrets[0];
  Vector relevance = 1 / (1 + 2 * regrets);
  // The logarithm of how many draws it would take to meet a good configuration.
  double draws = -std::log(expect(std::exp(-regrets / kGoodRegret), kShortlistSoftness) + 1e-6);
  return expect(regrets + kSquareWeight * regrets * regrets, kPickSoftness) +
         kShortlistWeight * draws * draws +
         kErrorWeight * (relevance * std::sqrt(errors * errors + kNoise * kNoise)).sum() /
             relevance.sum();
}

double Fitter::getLoss(const Vector &point) const {
  std::vector<Setup> changed;
  for (auto [index, setup] : llvm::enumerate(setups))
    apply(point, index, changed.emplace_back(*setup));
  double loss = 0;
  for (size_t index = 0; index < constants.size(); ++index)
    loss += kPull * point[index] * point[index];
  for (const Sample &sample : samples)
    loss += sample.weight * getSampleLoss(sample, changed[sample.setup]);
  return loss;
}

Vector Fitter::getGradient(const Vector &point, double loss) const {
  static constexpr double kStep = 1e-4;
  Vector gradient(point.size());
  parallelFor(point.size(), [&](int64_t begin, int64_t end, unsigned) {
    for (int64_t index = begin; index < end; ++index) {
      Vector moved = point;
      moved[index] += kStep;
      gradient[index] = (getLoss(moved) - loss) / kStep;
    }
  });
  return gradient;
}

/// By the BFGS method.
void Fitter::descend() {
  static constexpr double kFirstScale = 30, kLeastLength = 1e-3;
  size_t size = constants.size() + setups.size();
  Vector point(size);
  for (auto [index, constant] : llvm::enumerate(constants))
    point[index] =
        toCoordinate(setups.front()->device.costs.*constant.member, constant.min, constant.max);
  for (auto [index, setup] : llvm::enumerate(setups))
    point[constants.size() + index] =
        toCoordinate(setup->device.launchSeconds, kMinLaunchSeconds, kMaxLaunchSeconds);

  std::vector<Vector> inverse(size, Vector(size));
  for (size_t row = 0; row < size; ++row)
    inverse[row][row] = kFirstScale;
  auto multiply = [&](const Vector &vector) {
    Vector product(size);
    for (size_t row = 0; row < size; ++row)
      product[row] = (inverse[row] * vector).sum();
    return product;
  };
  double loss = getLoss(point);
  Vector gradient = getGradient(point, loss);
  for (int count = 0; count < kStepsPerRound; ++count) {
    Vector step = -multiply(gradient);
    double lower = getLoss(point + step);
    while (!(lower < loss) && std::abs(step).max() > kLeastLength)
      lower = getLoss(point + (step /= 3));
    if (!(lower < loss))
      break;
    point += step;
    loss = lower;
    Vector next = getGradient(point, loss), change = next - gradient;
    gradient = next;
    if (double curvature = (step * change).sum(); curvature > 0) {
      Vector image = multiply(change);
      double scale = 1 + (change * image).sum() / curvature;
      for (size_t row = 0; row < size; ++row)
        inverse[row] += (step * (scale * step[row] - image[row]) - image * step[row]) / curvature;
    }
  }
  for (auto [index, setup] : llvm::enumerate(setups))
    apply(point, index, *setup);
}

void fitCosts(llvm::ArrayRef<Setup *> setups, const Groups &groups) {
  // Each round looks afresh at which configurations have the lowest estimates.
  for (int round = 0; round < kRounds; ++round)
    Fitter(setups, groups).descend();
}

} // namespace ridge::bench
