#include "autotune/search/StoreSession.h"

#include "lib/compiler/Compiler.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace ridge::tuner {

static std::vector<bool> findCommonArguments(const Job &job) {
  std::optional<llvm::ArrayRef<Argument>> first;
  std::vector<bool> isCommon;
  for (const Candidate &candidate : job.candidates) {
    if (!candidate.defect.empty())
      continue;
    if (!first)
      isCommon.assign(first.emplace(candidate.call.arguments).size(), true);
    if (candidate.call.arguments.size() != first->size())
      return {};
    for (auto [index, argument] : llvm::enumerate(candidate.call.arguments))
      isCommon[index] = isCommon[index] && argument.bits == (*first)[index].bits;
  }
  return isCommon;
}

/// Problems whose sizes differ by more doublings than this say too little about each other.
static constexpr double kMaxDistance = 4;
static constexpr size_t kMaxNearbyProblems = 3, kMaxNearbyTimings = 32;
static constexpr int64_t kMaxRecordsSearched = 2000;

static std::vector<NearbyProblem> findNearby(llvm::ArrayRef<Record> records, const Config &sizes,
                                             llvm::StringRef ownTuning) {
  llvm::MapVector<llvm::StringRef, NearbyProblem> problems;
  for (const Record &record : records) {
    if (record.tuning == ownTuning || !record.canWin())
      continue;
    try {
      auto [problem, isNew] = problems.try_emplace(record.tuning, NearbyProblem{HUGE_VAL});
      if (isNew)
        problem->second.distance = countDoublings(sizes, Config::parse(record.problem), HUGE_VAL);
      if (problem->second.distance <= kMaxDistance)
        problem->second.timings.push_back(
            {Config::parse(record.config), record.estimate, record.timing});
    } catch (const Error &) {
      // Python may have named it by values that cannot be read back.
      continue;
    }
  }

  std::vector<NearbyProblem> nearby;
  for (NearbyProblem &problem : llvm::make_second_range(problems)) {
    std::ranges::sort(problem.timings, {}, [](const auto &one) { return one.timing.median; });
    problem.timings.resize(std::min(problem.timings.size(), kMaxNearbyTimings));
    // One timing shows nothing about which of two configurations is the faster.
    if (problem.timings.size() > 1)
      nearby.push_back(std::move(problem));
  }
  // One that was itself started from others has few timings, and must not crowd those out.
  std::ranges::stable_sort(nearby, {}, &NearbyProblem::distance);
  if (nearby.size() > kMaxNearbyProblems) {
    auto last = nearby.begin() + kMaxNearbyProblems - 1;
    std::iter_swap(last, std::ranges::max_element(last, nearby.end(), {},
                                                  [](auto &one) { return one.timings.size(); }));
    nearby.resize(kMaxNearbyProblems);
  }
  return nearby;
}

StoreSession::StoreSession(const Job &job, const autotune::DeviceDescription &device,
                           Tuning &tuning, Mode mode, Store *given)
    : job(job), target(device.target), tuning(tuning), mode(mode),
      isCommon(findCommonArguments(job)) {
  if (mode == Mode::Off)
    return;
  fingerprint = job.kernel->fingerprint();
  auto spellBits = [](std::optional<double> value) { return value ? Constant{*value}.str() : ""; };
  family = digest(llvm::join_items(
      '\n', fingerprint, getCompilerId(), device.product, device.isGpu() ? device.source : "",
      target.str(), std::to_string(device.units), tuning.hasColdCaches ? "cold" : "warm"));
  tuningKey = digest(llvm::join_items('\n', family, job.problem.str(), job.dataKey,
                                      spellBits(job.tolerance.relative),
                                      spellBits(job.tolerance.absolute)));
  attempt([&] {
    store = given ? given : &ownStore.emplace();
    if (mode != Mode::ReadWrite)
      return;
    for (Record &record : store->read(tuningKey))
      stored.try_emplace(record.key, record);
    nearby = findNearby(store->readFamily(family, kMaxRecordsSearched), job.problem, tuningKey);
  });
}

void StoreSession::attempt(llvm::function_ref<void()> action) {
  try {
    action();
  } catch (const Error &error) {
    store = nullptr;
    tuning.warnings.emplace_back(error.what());
  }
}

/// Other index arrays make the same call do other work. Its timings serve again if that is alike.
static std::string describeWork(const Prediction &prediction) {
  static constexpr double kStepsPerDoubling = 4;
  auto toStep = [](double count) {
    return std::to_string(std::lround(kStepsPerDoubling * std::log2(count + 1)));
  };
  return toStep(prediction.flops) + "," + toStep(prediction.requestedBytes);
}

Record StoreSession::find(const RankedCandidate &ranked) const {
  // Another seed or scale needs no new timings, unless it is the configuration that sets it.
  Call call = job.candidates[ranked.outcome.candidate].call;
  for (auto [index, argument] : llvm::enumerate(call.arguments))
    if (ranked.traits->isPlainData[index] && index < isCommon.size() && isCommon[index])
      argument.bits = 0;
  std::string key = digest(llvm::join_items('\n', tuningKey, ranked.irDigest, describeLaunch(call),
                                            describeWork(*ranked.outcome.prediction),
                                            describeOptions(call.options, target, *ranked.traits)));
  if (auto found = stored.find(key); found != stored.end())
    return found->second;
  return {.key = key,
          .tuning = tuningKey,
          .fingerprint = fingerprint,
          .kernel = tuning.kernel,
          .device = tuning.device,
          .problem = job.problem.str(),
          .config = ranked.outcome.config.str(),
          .family = family,
          .estimate = ranked.outcome.prediction->estimate};
}

void StoreSession::write(llvm::ArrayRef<Record> records) {
  if (store && !records.empty())
    attempt([&] { store->write(records); });
}

} // namespace ridge::tuner
