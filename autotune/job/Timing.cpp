#include "autotune/job/Timing.h"

#include "llvm/ADT/STLExtras.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace ridge::tuner {

/// Closer than this, the placement of code and data decides as much as the kernel does.
static constexpr double kTieMargin = 0.01;

/// A sample this many times slower than the launch's fastest was disturbed by another process.
static constexpr double kDisturbedRatio = 1.12;
/// Noise cannot make a launch this many times slower than the best one.
static constexpr double kHopelessRatio = 3;
/// In a launch this long, a cold start and most disturbances are lost in the rest.
static constexpr double kLongLaunchSeconds = 0.5;
static constexpr double kLongHopelessRatio = 1.25;

/// Short launches repeat within their turn, so that their own code and arena are warm.
static constexpr double kTurnSeconds = 0.001;
static constexpr double kMaxLaunchesPerTurn = 20;
/// Preparing a launch, as by restoring buffers or forking, may take far longer than running it. A
/// turn then has fewer launches, and a race fewer rounds once each runner's have cost this much.
static constexpr double kMaxTurnWallSeconds = 0.005, kMaxPreparationSeconds = 0.1;

/// A first look wants so many undisturbed samples, and takes at most so many.
static constexpr size_t kScreenSamples = 3, kMaxScreenSamples = 6;
/// A race wants undisturbed samples worth this long from each runner, in a number within limits.
static constexpr double kRaceSeconds = 0.08;
static constexpr double kMinRaceSamples = 5, kMaxRaceSamples = 20;
/// It gives up on them after this many times the rounds.
static constexpr size_t kPatience = 3;
/// A runner sits out once its best sample exceeds the leader's median by this share, divided by
/// its number of samples.
static constexpr double kBehindMargin = 0.4;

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

static size_t countUndisturbed(llvm::ArrayRef<double> samples) {
  double limit = samples.empty() ? 0 : kDisturbedRatio * *llvm::min_element(samples);
  return llvm::count_if(samples, [&](double sample) { return sample <= limit; });
}

Timing Timing::ofUndisturbed(std::vector<double> samples) {
  llvm::sort(samples);
  size_t least = std::clamp<size_t>(samples.size() / 4, kScreenSamples, kMinRaceSamples);
  samples.resize(std::min(samples.size(), std::max(countUndisturbed(samples), least)));
  return of(std::move(samples));
}

bool Timing::isTiedWith(const Timing &other) const {
  return std::max(lowerQuartile, other.lowerQuartile) <=
         std::min(upperQuartile, other.upperQuartile) * (1 + kTieMargin);
}

/// One sample of a launch that takes about `expected`.
static double takeTurn(const Stopwatch &launch, double expected) {
  size_t wanted = std::clamp(kTurnSeconds / expected, 1.0, kMaxLaunchesPerTurn);
  Elapsed turn;
  double first = launch();
  std::vector<double> times;
  while (wanted > 1 && times.size() < wanted && turn.seconds() < kMaxTurnWallSeconds)
    times.push_back(launch());
  return times.empty() ? first : Timing::of(std::move(times)).median;
}

Timing screen(const Stopwatch &launch, double best) {
  double warmUp = launch();
  if (warmUp > kLongLaunchSeconds)
    return Timing::of({warmUp});

  std::vector<double> samples;
  double fastest = warmUp;
  do
    fastest = std::min(fastest, samples.emplace_back(takeTurn(launch, fastest)));
  while (countUndisturbed(samples) < (fastest > kHopelessRatio * best ? 2 : kScreenSamples) &&
         samples.size() < kMaxScreenSamples);
  Timing timing = Timing::ofUndisturbed(std::move(samples));
  timing.fastest = fastest;
  return timing;
}

bool deservesRace(const Timing &firstLook, double best) {
  return firstLook.fastest <=
         best * (firstLook.fastest > kLongLaunchSeconds ? kLongHopelessRatio : kHopelessRatio);
}

namespace {

struct Runner {
  const Stopwatch &launch;
  Timing firstLook;
  std::vector<double> samples;

  double getMedian() const {
    return samples.empty() ? HUGE_VAL : Timing::ofUndisturbed(samples).median;
  }

  bool isBehind(double lead) const {
    // Disturbed samples count too, at a quarter of the weight.
    size_t evidence = std::max(countUndisturbed(samples), samples.size() / 4);
    return evidence >= 2 && std::min(firstLook.fastest, *llvm::min_element(samples)) >
                                lead * (1 + kBehindMargin / static_cast<double>(evidence));
  }

  /// A disturbance may also cover all its samples, which the first look then shows.
  bool isSettled(size_t wanted) const {
    return countUndisturbed(samples) >= wanted && getMedian() <= kDisturbedRatio * firstLook.median;
  }
};

} // namespace

std::vector<Timing> race(llvm::ArrayRef<Stopwatch> launches, llvm::ArrayRef<Timing> firstLooks) {
  std::vector<Runner> runners;
  for (auto [launch, firstLook] : llvm::zip_equal(launches, firstLooks))
    runners.push_back({launch, firstLook});
  double expected = std::ranges::min_element(firstLooks, {}, &Timing::median)->median;
  bool isLong = expected > kLongLaunchSeconds;
  size_t wanted = isLong ? kScreenSamples
                         : std::clamp(kRaceSeconds / expected, kMinRaceSamples, kMaxRaceSamples);

  double preparation = 0;
  for (size_t round = 0; round < wanted * (isLong ? 1 : kPatience); ++round) {
    if (round >= kMinRaceSamples && preparation > kMaxPreparationSeconds)
      break;
    double lead = std::ranges::min(runners | std::views::transform(&Runner::getMedian));
    std::vector<Runner *> field;
    for (Runner &runner : runners)
      if (!runner.isBehind(lead))
        field.push_back(&runner);
    if (llvm::all_of(field, [&](Runner *runner) { return runner->isSettled(wanted); }))
      break;
    // The order rotates, so that none always comes first.
    std::ranges::rotate(field, field.begin() + round % field.size());
    for (Runner *runner : field) {
      Elapsed turn;
      double sample = takeTurn(runner->launch, runner->firstLook.median);
      runner->samples.push_back(sample);
      preparation += std::max(turn.seconds() - sample - kTurnSeconds, 0.0) / field.size();
    }
  }

  std::vector<Timing> timings;
  for (Runner &runner : runners)
    timings.push_back(Timing::ofUndisturbed(std::move(runner.samples)));
  return timings;
}

} // namespace ridge::tuner
