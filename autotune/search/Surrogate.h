#pragma once

#include "autotune/job/Config.h"
#include "autotune/job/Timing.h"

namespace ridge::tuner {

/// A configuration with what is known of its speed.
struct SurrogatePoint {
  const Config *config = nullptr;
  double estimate = 0;
  std::optional<Timing> timing;
  /// Whether it may be chosen.
  bool isOpen = false;
};

/// What was timed for the same kernel at other sizes.
struct NearbyProblem {
  struct Timed {
    Config config;
    double estimate = 0;
    Timing timing;
  };

  /// The doublings between its sizes and those of the problem in hand.
  double distance = 0;
  std::vector<Timed> timings;
};

/// The doublings between the values of `a` and `b`, summed. A name whose values differ but are not
/// both positive integers adds `unlike`.
double countDoublings(const Config &a, const Config &b, double unlike);

/// The cost model's estimates, corrected by timings.
///
/// The best estimates tend to be neighbours, so where the cost model errs, it errs for them all.
/// Its error, the logarithm of time over estimate, is therefore taken as a Gaussian process over
/// the knobs and the sizes: a timing corrects the estimates near it, and leaves those far away in
/// doubt.
class Surrogate {
public:
  /// Points with tied estimates must be adjacent. `nearby` starts with the nearest. Both must
  /// outlive it.
  explicit Surrogate(llvm::ArrayRef<SurrogatePoint> points,
                     llvm::ArrayRef<NearbyProblem> nearby = {});

  /// The indices of up to `count` open points: those that would be the fastest if the doubt fell
  /// their way by `optimism` standard deviations. The second of a search is the winner of a very
  /// near problem, unless the first is much the same.
  std::vector<size_t> choose(size_t count, double optimism);

  /// Whether some open point is likely to beat every timed one by over 1%.
  bool expectsGain() const;

private:
  /// One configuration on one problem.
  struct Site {
    const Config *config;
    /// The first configuration with the same estimate.
    const Config *leader;
    /// Null for the problem in hand.
    const NearbyProblem *problem;
    /// Of the logarithm of its time.
    double mean, variance;
  };

  static double getCovariance(const Site &a, const Site &b);
  void observe(size_t index, double value, double spread);
  double getDeviation(size_t index) const;
  std::optional<size_t> findNearbyWinner() const;

  llvm::ArrayRef<SurrogatePoint> points;
  llvm::ArrayRef<NearbyProblem> nearby;
  /// Those of `points` come first.
  std::vector<Site> sites;
  /// The columns of the covariance's Cholesky factor, one for each observation.
  std::vector<std::vector<double>> factor;
  /// How far the estimates have been off, as a share of what is typical.
  double errorScale = 1;
};

} // namespace ridge::tuner
