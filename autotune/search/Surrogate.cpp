#include "autotune/search/Surrogate.h"

#include <cmath>

namespace ridge::tuner {

/// How far an estimate is typically off, beyond a factor that all share.
static constexpr double kModelError = 0.2;
/// Errors are unrelated once knobs differ by about this many doublings in all.
static constexpr double kReach = 4;
static constexpr double kLeastTimingError = 0.02;
/// How many standard deviations of doubt count in a configuration's favour.
static constexpr double kOptimism = 1.5;

/// The share of the error's variance that is owed to knobs which the model does not see.
static constexpr double kUnseenShare = 0.05;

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

/// A normal distribution over the logarithms of all the points' times.
class GaussianProcess {
public:
  explicit GaussianProcess(llvm::ArrayRef<SurrogatePoint> points)
      : points(points), variances(points.size(), kModelError * kModelError) {
    for (auto [index, point] : llvm::enumerate(points)) {
      bool isTied = index > 0 && areEstimatesTied(leaders.back()->estimate, point.estimate);
      leaders.push_back(isTied ? leaders.back() : &point);
    }
    std::vector<double> errors;
    for (const SurrogatePoint &point : points)
      if (point.timing)
        errors.push_back(std::log(point.timing->lowerQuartile / point.estimate));
    double sharedError = errors.empty() ? 0 : Timing::of(errors).median;
    for (const SurrogatePoint &point : points)
      means.push_back(std::log(point.estimate) + sharedError);
    for (auto [index, point] : llvm::enumerate(points))
      if (point.timing)
        observe(index, std::log(point.timing->lowerQuartile), point.timing->spread());
  }

  double getLowerConfidenceBound(size_t index) const {
    return means[index] - kOptimism * std::sqrt(std::max(variances[index], 0.0));
  }

  /// Removes the doubt that a timing of this point will remove.
  void anticipate(size_t index) { observe(index, means[index], 0); }

private:
  /// Conditions on one value, which adds a column to the covariance's Cholesky factor.
  void observe(size_t index, double value, double spread) {
    double error = std::max(spread, kLeastTimingError);
    double deviation = std::sqrt(std::max(variances[index], 0.0) + error * error);
    double surprise = (value - means[index]) / deviation;
    std::vector<double> column;
    for (size_t other = 0; other < points.size(); ++other) {
      double covariance =
          std::lerp(getCovariance(*leaders[other]->config, *leaders[index]->config),
                    getCovariance(*points[other].config, *points[index].config), kUnseenShare);
      for (const std::vector<double> &earlier : factor)
        covariance -= earlier[other] * earlier[index];
      double weight = column.emplace_back(covariance / deviation);
      means[other] += weight * surprise;
      variances[other] -= weight * weight;
    }
    factor.push_back(std::move(column));
  }

  llvm::ArrayRef<SurrogatePoint> points;
  /// For each, the first with the same estimate.
  std::vector<const SurrogatePoint *> leaders;
  std::vector<double> means, variances;
  std::vector<std::vector<double>> factor;
};

} // namespace

std::vector<size_t> chooseByLowerConfidenceBound(llvm::ArrayRef<SurrogatePoint> points,
                                                 size_t count) {
  GaussianProcess posterior(points);
  std::vector<size_t> open, chosen;
  for (auto [index, point] : llvm::enumerate(points))
    if (point.isOpen)
      open.push_back(index);
  while (chosen.size() < count && !open.empty()) {
    auto best = llvm::min_element(open, [&](size_t a, size_t b) {
      return posterior.getLowerConfidenceBound(a) < posterior.getLowerConfidenceBound(b);
    });
    posterior.anticipate(chosen.emplace_back(*best));
    open.erase(best);
  }
  return chosen;
}

} // namespace ridge::tuner
