#include "autotune/search/Surrogate.h"

#include "autotune/search/Shortlist.h"

#include <cmath>

namespace ridge::tuner {

/// How far an estimate is typically off, beyond a factor that all of a problem share; and that.
static constexpr double kModelError = 0.2, kSharedError = 1;
/// Errors are unrelated once knobs, or sizes, differ by about this many doublings in all.
static constexpr double kKnobReach = 4, kSizeReach = 12;
static constexpr double kLeastTimingError = 0.02;
/// The share of the error's variance that is owed to knobs which the model does not see.
static constexpr double kUnseenShare = 0.05;
/// A gain is worth a timing if it is this large, with one chance in four.
static constexpr double kLeastGain = 0.01, kQuartile = 0.67;
/// A search of sizes within so many doublings has already weighed the long shots.
static constexpr double kNear = 1, kFar = 4;

double countDoublings(const Config &a, const Config &b, double unlike) {
  double distance = 0;
  for (const auto &[name, value] : a) {
    const Constant *other = b.find(name);
    const int64_t *x = value.getIf<int64_t>(), *y = other ? other->getIf<int64_t>() : nullptr;
    if (x && y && *x > 0 && *y > 0)
      distance += std::abs(std::log2(static_cast<double>(*x) / static_cast<double>(*y)));
    else if (!other || (value != *other && spell(value) != spell(*other)))
      distance += unlike;
  }
  for (const auto &[name, value] : b)
    distance += a.find(name) ? 0 : unlike;
  return distance;
}

double Surrogate::getCovariance(const Site &a, const Site &b) {
  auto relate = [](const Config *x, const Config *y) {
    return std::exp(-countDoublings(*x, *y, 1) / kKnobReach);
  };
  double covariance =
      kModelError * kModelError *
      std::lerp(relate(a.leader, b.leader), relate(a.config, b.config), kUnseenShare);
  if (a.problem == b.problem)
    return covariance + (a.problem ? kSharedError * kSharedError : 0);
  auto getDistance = [](const Site &site) { return site.problem ? site.problem->distance : 0; };
  return covariance * std::exp(-(getDistance(a) + getDistance(b)) / kSizeReach);
}

static const SurrogatePoint *findPoint(llvm::ArrayRef<SurrogatePoint> points,
                                       const Config &config) {
  return llvm::find_if(points, [&](const SurrogatePoint &point) {
    return countDoublings(*point.config, config, 1) == 0;
  });
}

Surrogate::Surrogate(llvm::ArrayRef<SurrogatePoint> points, llvm::ArrayRef<NearbyProblem> nearby)
    : points(points), nearby(nearby) {
  auto addSite = [&](Site site) {
    site.variance = getCovariance(site, site);
    sites.push_back(site);
  };
  const SurrogatePoint *leader = nullptr;
  for (const SurrogatePoint &point : points) {
    leader = leader && areEstimatesTied(leader->estimate, point.estimate) ? leader : &point;
    addSite({point.config, leader->config, nullptr, std::log(point.estimate)});
  }
  std::vector<const Timing *> earlier;
  for (const NearbyProblem &problem : nearby) {
    for (const NearbyProblem::Timed &timed : problem.timings) {
      const SurrogatePoint *same = findPoint(points, timed.config);
      addSite({&timed.config,
               same == points.end() ? &timed.config : sites[same - points.begin()].leader, &problem,
               std::log(timed.estimate)});
      earlier.push_back(&timed.timing);
    }
  }
  for (auto [index, timing] : llvm::enumerate(earlier))
    observe(points.size() + index, std::log(timing->lowerQuartile), timing->spread());
  sites.resize(points.size());

  std::vector<double> errors;
  for (auto [point, site] : llvm::zip_equal(points, sites))
    if (point.timing)
      errors.push_back(std::log(point.timing->lowerQuartile) - site.mean);
  if (errors.empty())
    return;
  double sharedError = Timing::of(errors).median, squares = kModelError * kModelError;
  for (double error : errors)
    squares += (error - sharedError) * (error - sharedError);
  errorScale = std::sqrt(squares / errors.size()) / kModelError;
  for (Site &site : sites)
    site.mean += sharedError;
  for (auto [index, point] : llvm::enumerate(points))
    if (point.timing)
      observe(index, std::log(point.timing->lowerQuartile), point.timing->spread());
}

/// Conditions on one value.
void Surrogate::observe(size_t index, double value, double spread) {
  double deviation = std::hypot(getDeviation(index), std::max(spread, kLeastTimingError));
  double surprise = (value - sites[index].mean) / deviation;
  std::vector<double> column;
  for (auto [other, site] : llvm::enumerate(sites)) {
    double covariance = getCovariance(site, sites[index]);
    for (const std::vector<double> &earlier : factor)
      covariance -= earlier[other] * earlier[index];
    double weight = column.emplace_back(covariance / deviation);
    site.mean += weight * surprise;
    site.variance -= weight * weight;
  }
  factor.push_back(std::move(column));
}

double Surrogate::getDeviation(size_t index) const {
  return std::sqrt(std::max(sites[index].variance, 0.0));
}

/// A correction assumes that the model errs alike on both shapes. The winner needs no such help.
std::optional<size_t> Surrogate::findNearbyWinner() const {
  if (nearby.empty() || nearby.front().distance > kNear || nearby.front().timings.empty() ||
      llvm::any_of(points, [](const SurrogatePoint &point) { return point.timing.has_value(); }))
    return std::nullopt;
  auto winner =
      std::ranges::min_element(nearby.front().timings, {}, [](const NearbyProblem::Timed &timed) {
        return timed.timing.median;
      });
  const SurrogatePoint *same = findPoint(points, winner->config);
  return same != points.end() && same->isOpen ? std::optional<size_t>(same - points.begin())
                                              : std::nullopt;
}

std::vector<size_t> Surrogate::choose(size_t count, double optimism) {
  std::vector<size_t> open, chosen;
  for (auto [index, point] : llvm::enumerate(points))
    if (point.isOpen)
      open.push_back(index);
  while (chosen.size() < count && !open.empty()) {
    auto best = std::ranges::min_element(
        open, {}, [&](size_t index) { return sites[index].mean - optimism * getDeviation(index); });
    if (std::optional<size_t> winner = chosen.size() == 1 ? findNearbyWinner() : std::nullopt;
        winner && !areEstimatesTied(points[*winner].estimate, points[chosen.front()].estimate))
      best = llvm::find(open, *winner);
    // Its timing will remove the doubt near it, so the next choice looks elsewhere.
    observe(chosen.emplace_back(*best), sites[*best].mean, 0);
    open.erase(best);
  }
  return chosen;
}

bool Surrogate::expectsGain() const {
  double best = HUGE_VAL;
  for (const SurrogatePoint &point : points)
    if (point.timing)
      best = std::min(best, point.timing->lowerQuartile);
  double distance = nearby.empty() ? kFar : nearby.front().distance;
  double optimism =
      kQuartile * errorScale * std::clamp((distance - kNear) / (kFar - kNear), 0.0, 1.0);
  return llvm::any_of(llvm::seq(points.size()), [&](size_t index) {
    return points[index].isOpen &&
           sites[index].mean - optimism * getDeviation(index) < std::log(best * (1 - kLeastGain));
  });
}

} // namespace ridge::tuner
