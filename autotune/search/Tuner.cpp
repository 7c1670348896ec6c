#include "autotune/search/Tuner.h"

#include "autotune/coverage/Coverage.h"
#include "autotune/device/Catalogue.h"
#include "autotune/search/Search.h"
#include "autotune/search/Shortlist.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::tuner {

using llvm::formatv;

/// A space up to the first size is searched whole. The second is enough for the estimates to
/// bring a near-best configuration into the shortlist.
static constexpr size_t kMinDefaultBudget = 6;
static constexpr size_t kMaxDefaultBudget = 10;

size_t getDefaultBudget(size_t numDistinct) {
  return std::clamp(numDistinct / 4, kMinDefaultBudget, kMaxDefaultBudget);
}

autotune::DeviceDescription describe(llvm::StringRef deviceName, const TuningOptions &options) {
  // The interpreter has no speed of its own, and takes the CPU's order.
  llvm::StringRef name = deviceName == "reference" ? "cpu" : deviceName;
  if (options.progress && autotune::needsCalibration(name))
    options.progress("measuring this machine's ceilings, once");
  return autotune::describeDevice(name);
}

static size_t chooseBudget(const TuningOptions &options, size_t numDistinct, bool isTimed) {
  if (options.budget)
    return std::max<size_t>(*options.budget, 1);
  if (options.exhaustive || (options.seconds && isTimed))
    return numDistinct;
  return getDefaultBudget(numDistinct);
}

/// Gives a reason to the candidates that nothing else has decided.
static void cutTheRest(llvm::MutableArrayRef<RankedCandidate> ranking, size_t numDistinct) {
  size_t place = 0;
  for (RankedCandidate &ranked : ranking) {
    place += ranked.outcome.status != Status::Invalid && ranked.outcome.status != Status::Duplicate;
    if (!ranked.isViable() || ranked.outcome.cut != Cut::None)
      continue;
    ranked.outcome.cut = Cut::Heuristic;
    if (ranked.outcome.reason.empty())
      ranked.outcome.reason =
          formatv("beyond the budget: its estimate ranks {0} of {1}", place, numDistinct);
  }
}

static void chooseWinner(Tuning &tuning) {
  tuning.isMeasured = tuning.count(Status::Timed) > 0;
  std::vector<const Outcome *> shortlist = tuning.getShortlist();
  if (shortlist.empty())
    return;
  const Outcome &winner = *shortlist.front();
  tuning.best = &winner - tuning.outcomes.data();
  for (Outcome &outcome : tuning.outcomes)
    outcome.isTied =
        outcome.timing && &outcome != &winner && outcome.timing->isTiedWith(*winner.timing);
}

/// A reference says nothing about what lies there.
static bool writesPastArrays(const autotune::Contender &contender) {
  return llvm::any_of(contender.footprints, [](const auto &entry) {
    const auto &[name, isRead] = entry.first;
    return !isRead && entry.second.leavesBuffer;
  });
}

Tuning tune(const Job &job, Device *device, const autotune::DeviceDescription &description,
            const TuningOptions &options) {
  Elapsed elapsed;
  Tuning tuning{job.kernel->name(), device ? device->name() : description.name, description.product,
                job.problem};
  bool isTimed = device && device->hasMeaningfulTimes();
  tuning.hasColdCaches =
      options.caches ? options.caches == autotune::CacheState::Cold : description.isGpu();
  if (options.progress && job.candidates.size() > 1)
    options.progress(formatv("ranking {0} configurations", job.candidates.size()));
  std::vector<RankedCandidate> ranking = rank(job, description, tuning.hasColdCaches);
  Doubt doubt = dropIncomplete(ranking, job.isLaunch ? device : nullptr);
  auto describeDoubt = [&] { return Error(tuning.kernel + ": " + doubt.message); };
  if (doubt.areAllIncomplete || (!doubt.message.empty() && !job.hooks.reference))
    throw describeDoubt();

  size_t numDistinct = llvm::count_if(ranking, std::mem_fn(&RankedCandidate::isViable));
  size_t budget = chooseBudget(options, numDistinct, isTimed);
  bool hasWork = llvm::any_of(ranking, [](const RankedCandidate &ranked) {
    return ranked.isViable() && ranked.outcome.grid.numPrograms() > 0;
  });
  if (numDistinct > 0 && !hasWork) {
    tuning.warnings.emplace_back("the grid is empty, so nothing was run");
    keepShortlist(ranking, 1);
  } else if (device && hasWork) {
    StoreSession session(job, description, tuning,
                         !isTimed || !options.useStore ? StoreSession::Mode::Off
                         : options.useCache            ? StoreSession::Mode::ReadWrite
                                                       : StoreSession::Mode::WriteOnly,
                         options.store);
    Search search(job, *device, {description, tuning.hasColdCaches}, options, session, ranking,
                  elapsed);
    llvm::append_range(tuning.warnings, search.run(budget, /*checksAll=*/!doubt.message.empty()));
    tuning.canResume = search.canResume();
  } else {
    if (description.isGpu() && options.assemblesShortlist && numDistinct > 1)
      assembleShortlist(ranking, budget, job, description.target);
    keepShortlist(ranking, budget);
  }

  cutTheRest(ranking, numDistinct);
  for (RankedCandidate &ranked : ranking)
    tuning.outcomes.push_back(std::move(ranked.outcome));
  chooseWinner(tuning);
  // A winner that is predicted, or writes through a table of addresses, has not met the reference.
  if (!doubt.message.empty() && tuning.best &&
      (!tuning.outcomes[*tuning.best].isChecked ||
       writesPastArrays(*ranking[*tuning.best].contender)))
    throw describeDoubt();
  tuning.job = job;
  tuning.job.hooks = {};
  tuning.elapsedSeconds = elapsed.seconds();
  return tuning;
}

Tuning tune(const Job &job, Device &device, const TuningOptions &options) {
  return tune(job, &device, describe(device.name(), options), options);
}

} // namespace ridge::tuner
