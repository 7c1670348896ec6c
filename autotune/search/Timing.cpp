#include "autotune/search/Timing.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>
#include <cmath>

namespace ridge::search {

/// Closer than this, the placement of code and data decides as much as the kernel does.
static constexpr double kTieMargin = 0.01;

static constexpr size_t kMinScreenRepeats = 3;
/// Samples that spread more than this have been disturbed, and need more company.
static constexpr double kSteadySpread = 0.05;
static constexpr size_t kUnsteadyScreenRepeats = 7;
static constexpr size_t kMaxScreenRepeats = 200;
static constexpr double kScreenSeconds = 0.01;
/// A launch this many times slower than the best does not owe that to noise.
static constexpr double kHopelessRatio = 3;
/// In a launch this long, a cold start is lost in the rest.
static constexpr double kLongLaunchSeconds = 0.5;

/// Each launch gets about this much of the interleaved time, in a number of rounds within limits.
static constexpr double kInterleavedSeconds = 0.1;
static constexpr double kMinRounds = 5;
static constexpr double kMaxRounds = 25;
/// Short launches repeat within their turn, so that their own code and arena are warm.
static constexpr double kTurnSeconds = 0.002;
static constexpr double kMaxLaunchesPerTurn = 20;
/// A median this far above what the same launches have shown owes that to a neighbour.
static constexpr double kDisturbedRatio = 1.08;
static constexpr int kMaxRetries = 2;

Timing Timing::of(std::vector<double> samples) {
  llvm::sort(samples);
  auto quantile = [&](double share) {
    double position = share * static_cast<double>(samples.size() - 1);
    return std::lerp(samples[std::floor(position)], samples[std::ceil(position)],
                     position - std::floor(position));
  };
  return {quantile(0.5), quantile(0.25), quantile(0.75), static_cast<int64_t>(samples.size()),
          samples.front()};
}

bool Timing::isTiedWith(const Timing &other) const {
  return std::max(lowerQuartile, other.lowerQuartile) <=
         std::min(upperQuartile, other.upperQuartile) * (1 + kTieMargin);
}

Timing screen(const Stopwatch &launch, double best) {
  double warmUp = launch();
  if (warmUp > kLongLaunchSeconds)
    return Timing::of({warmUp});

  std::vector<double> samples;
  double total = 0;
  for (Elapsed elapsed;;) {
    total += samples.emplace_back(launch());
    Timing timing = Timing::of(samples);
    timing.fastest = std::min(timing.fastest, warmUp);
    bool isSteady = timing.spread() < kSteadySpread;
    size_t wanted = timing.fastest > kHopelessRatio * best ? 1
                    : isSteady                             ? kMinScreenRepeats
                                                           : kUnsteadyScreenRepeats;
    if (samples.size() >= kMaxScreenRepeats ||
        (samples.size() >= wanted && std::max(total, elapsed.seconds()) >= kScreenSeconds))
      return timing;
  }
}

Timing screenAgain(const Stopwatch &launch, const Timing &first, double best) {
  if (first.fastest > std::min(kHopelessRatio * best, kLongLaunchSeconds))
    return first;
  Timing second = screen(launch, best);
  Timing better = second.median < first.median ? second : first;
  better.fastest = std::min(first.fastest, second.fastest);
  return better;
}

static std::vector<Timing> takeTurns(llvm::ArrayRef<Stopwatch> launches, double expected) {
  auto perTurn = static_cast<size_t>(std::clamp(kTurnSeconds / expected, 1.0, kMaxLaunchesPerTurn));
  auto rounds = static_cast<size_t>(std::clamp(
      kInterleavedSeconds / expected, expected > kLongLaunchSeconds ? 3 : kMinRounds, kMaxRounds));

  std::vector<std::vector<double>> samples(launches.size());
  for (size_t round = 0; round < rounds; ++round) {
    for (size_t turn = 0; turn < launches.size(); ++turn) {
      // The order rotates, so that none always comes first.
      size_t index = (round + turn) % launches.size();
      if (perTurn > 1)
        launches[index]();
      for (size_t repeat = 0; repeat < perTurn; ++repeat)
        samples[index].push_back(launches[index]());
    }
  }
  std::vector<Timing> timings;
  for (std::vector<double> &times : samples)
    timings.push_back(Timing::of(std::move(times)));
  return timings;
}

static bool wereDisturbed(llvm::ArrayRef<Timing> timings, double expected) {
  auto isLate = [&](const Timing &t) { return t.median > kDisturbedRatio * expected; };
  auto isSplit = [](const Timing &t) { return t.median > kDisturbedRatio * t.lowerQuartile; };
  return llvm::all_of(timings, isLate) ||
         4 * llvm::count_if(timings, isSplit) > std::ssize(timings);
}

static double sumMedians(llvm::ArrayRef<Timing> timings) {
  return llvm::sum_of(llvm::map_range(timings, [](const Timing &t) { return t.median; }));
}

std::vector<Timing> timeInterleaved(llvm::ArrayRef<Stopwatch> launches, double expected) {
  std::vector<Timing> calmest = takeTurns(launches, expected);
  int retries = expected > kLongLaunchSeconds ? 0 : kMaxRetries;
  while (retries-- > 0 && wereDisturbed(calmest, expected))
    if (auto again = takeTurns(launches, expected); sumMedians(again) < sumMedians(calmest))
      calmest = std::move(again);
  return calmest;
}

} // namespace ridge::search
