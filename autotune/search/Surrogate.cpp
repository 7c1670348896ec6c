#include "autotune/search/Surrogate.h"

#include <cmath>

namespace ridge::search {

/// How far an estimate is typically off, beyond a factor that all share.
static constexpr double kModelError = 0.2;
/// Errors are unrelated once knobs differ by about this many doublings in all.
static constexpr double kReach = 4;
static constexpr double kLeastTimingError = 0.02;
/// How many standard deviations of doubt count in a configuration's favour.
static constexpr double kOptimism = 1.5;

/// Estimates this close differ in nothing that the model sees, and then most likely in little else.
static constexpr double kTieMargin = 1e-4;
/// The share of the error's variance that is owed to knobs which the model does not see.
static constexpr double kUnseenShare = 0.05;

bool areEstimatesTied(double a, double b) { return std::abs(a - b) <= kTieMargin * a; }

/// The doublings between two values of a knob; 1 for different values that have no such scale.
static double getDistance(const Constant &a, const Constant *b) {
  const int64_t *x = a.getIf<int64_t>(), *y = b ? b->getIf<int64_t>() : nullptr;
  if (x && y && *x > 0 && *y > 0)
    return std::abs(std::log2(static_cast<double>(*x) / static_cast<double>(*y)));
  return b && a == *b ? 0 : 1;
}

static double getCovariance(const Config &a, const Config &b) {
  double distance = 0;
  for (const auto &[name, value] : a)
    distance += getDistance(value, b.find(name));
  for (const auto &[name, value] : b)
    distance += a.find(name) ? 0 : 1;
  return kModelError * kModelError * std::exp(-distance / kReach);
}

namespace {

/// A normal distribution over the logarithms of all the prospects' times.
class Belief {
public:
  explicit Belief(llvm::ArrayRef<Prospect> prospects)
      : prospects(prospects), variances(prospects.size(), kModelError * kModelError) {
    for (auto [index, prospect] : llvm::enumerate(prospects)) {
      bool isTied = index > 0 && areEstimatesTied(leaders.back()->estimate, prospect.estimate);
      leaders.push_back(isTied ? leaders.back() : &prospect);
    }
    std::vector<double> errors;
    for (const Prospect &prospect : prospects)
      if (prospect.timing)
        errors.push_back(std::log(prospect.timing->lowerQuartile / prospect.estimate));
    double sharedError = errors.empty() ? 0 : Timing::of(errors).median;
    for (const Prospect &prospect : prospects)
      means.push_back(std::log(prospect.estimate) + sharedError);
    for (auto [index, prospect] : llvm::enumerate(prospects))
      if (prospect.timing)
        observe(index, std::log(prospect.timing->lowerQuartile), prospect.timing->spread());
  }

  double getHope(size_t index) const {
    return means[index] - kOptimism * std::sqrt(std::max(variances[index], 0.0));
  }

  /// Removes the doubt that a timing of this prospect will remove.
  void anticipate(size_t index) { observe(index, means[index], 0); }

private:
  /// Conditions on one value, which adds a column to the covariance's Cholesky factor.
  void observe(size_t index, double value, double spread) {
    double error = std::max(spread, kLeastTimingError);
    double deviation = std::sqrt(std::max(variances[index], 0.0) + error * error);
    double surprise = (value - means[index]) / deviation;
    std::vector<double> column;
    for (size_t other = 0; other < prospects.size(); ++other) {
      double covariance = std::lerp(
          getCovariance(*leaders[other]->config, *leaders[index]->config),
          getCovariance(*prospects[other].config, *prospects[index].config), kUnseenShare);
      for (const std::vector<double> &earlier : factor)
        covariance -= earlier[other] * earlier[index];
      double weight = column.emplace_back(covariance / deviation);
      means[other] += weight * surprise;
      variances[other] -= weight * weight;
    }
    factor.push_back(std::move(column));
  }

  llvm::ArrayRef<Prospect> prospects;
  /// For each, the first with the same estimate.
  std::vector<const Prospect *> leaders;
  std::vector<double> means, variances;
  std::vector<std::vector<double>> factor;
};

} // namespace

std::vector<size_t> chooseProspects(llvm::ArrayRef<Prospect> prospects, size_t count) {
  Belief belief(prospects);
  std::vector<size_t> open, chosen;
  for (auto [index, prospect] : llvm::enumerate(prospects))
    if (prospect.isOpen)
      open.push_back(index);
  while (chosen.size() < count && !open.empty()) {
    auto best = llvm::min_element(
        open, [&](size_t a, size_t b) { return belief.getHope(a) < belief.getHope(b); });
    belief.anticipate(chosen.emplace_back(*best));
    open.erase(best);
  }
  return chosen;
}

} // namespace ridge::search
