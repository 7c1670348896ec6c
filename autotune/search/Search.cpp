#include "autotune/search/Search.h"

#include "autotune/search/Shortlist.h"
#include "autotune/search/Surrogate.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::tuner {

using llvm::formatv;

/// Candidates are compiled this many to a thread at a time: enough to even out their lengths.
static constexpr size_t kCompilesPerThread = 4;
/// So many places go to the best estimates. Later ones are given out a few at a time, so that each
/// round learns from the last and still compiles in parallel, until choosing would cost too much.
static constexpr size_t kPlacesByEstimate = 2;
static constexpr size_t kPlacesPerRound = 2;
static constexpr size_t kMaxGuidedPlaces = 40;
/// How many standard deviations of doubt count in a configuration's favour: while later rounds can
/// follow up what is learnt; in the last round; and in the first, after timings of nearby problems.
static constexpr double kOptimism = 1.5, kLastOptimism = 0.3, kFirstOptimism = 0.1;
/// A search may end early after so many timings, or after one round if nearby problems were timed.
static constexpr size_t kMinTimings = 5;
/// A candidate that fails gives its place to the next, up to this many times for each place.
static constexpr size_t kReplacementsPerPlace = 4;
/// Where so many fail and none works, the kernel or its data is at fault, and no new process helps.
static constexpr size_t kMaxFailuresWithoutResult = 8;
/// With no time to go by, so many trials are stopped before the limit rises, and before giving up.
static constexpr size_t kImpatientStops = 8, kMaxBlindStops = 12;
static constexpr double kPatience = 5;

namespace {

/// A launch is stopped after `seconds`, plus a multiple of the best time or else of its estimate.
struct TimeLimit {
  double seconds, perBestSecond, perEstimatedSecond;
};

} // namespace

static constexpr TimeLimit kCpuTimeLimit = {1, 20, 100}, kSimulatedTimeLimit = {10, 50, 1e6};

static std::vector<Entry> makeEntries(llvm::MutableArrayRef<RankedCandidate> ranking,
                                      const StoreSession &session) {
  std::vector<Entry> entries;
  for (RankedCandidate &ranked : ranking)
    if (ranked.isViable())
      entries.push_back({&ranked, session.find(ranked), {ranked.outcome.candidate, ranked.traits}});
  return entries;
}

static std::vector<const Trial *> getTrials(llvm::ArrayRef<Entry> entries) {
  std::vector<const Trial *> trials;
  for (const Entry &entry : entries)
    trials.push_back(&entry.trial);
  return trials;
}

Search::Search(const Job &job, Device &device, CacheControl caches, const TuningOptions &options,
               StoreSession &session, llvm::MutableArrayRef<RankedCandidate> ranking,
               const Elapsed &elapsed)
    : job(job), device(device), options(options), session(session), elapsed(elapsed),
      entries(makeEntries(ranking, session)),
      testBed(job, device, std::move(caches), getTrials(entries), options.exhaustive),
      examiner(job, device, options, session, testBed, entries) {}

void Search::report(const std::string &message) const {
  if (options.progress)
    options.progress(message);
}

//===----------------------------------------------------------------------===//
// Timing
//===----------------------------------------------------------------------===//

double Search::getTimeLimit(const Entry &entry) const {
  TimeLimit limit = device.target().kind == Target::Kind::Cpu ? kCpuTimeLimit : kSimulatedTimeLimit;
  // A launch in a child process takes longer than its time says.
  double best =
      testBed.getQuickestLaunch() < HUGE_VAL ? testBed.getQuickestLaunch() : getBestTime();
  if (best < HUGE_VAL)
    return limit.seconds + limit.perBestSecond * best;
  return (2 * limit.seconds + limit.perEstimatedSecond * entry.getEstimate()) *
         (isPatient ? kPatience : 1);
}

void Search::attempt(Entry *&running, llvm::function_ref<void()> trials) {
  testBed.setTimeLimit(getTimeLimit(*running));
  try {
    trials();
  } catch (const KernelFault &fault) {
    running->fail(fault);
  } catch (const OutOfResources &error) {
    running->reject(Status::Invalid, error);
  } catch (const Overrun &overrun) {
    running->stoppedAfter = overrun.seconds;
    numBlindStops += getShortlist().finished.empty();
    isPatient |= numBlindStops >= kImpatientStops;
  }
}

void Search::time(llvm::ArrayRef<Entry *> batch, Method method) {
  std::vector<Stopwatch> launches;
  Entry *running = batch.front();
  for (Entry *entry : batch)
    launches.emplace_back([&, entry] { return testBed.time((running = entry)->trial); });
  attempt(running, [&] {
    std::vector<Record> records;
    for (auto [entry, timing] : llvm::zip_equal(batch, method(launches))) {
      entry->record.timing = timing;
      entry->hasFreshTiming = true;
      records.push_back(entry->record);
    }
    session.write(records);
  });
}

void Search::raceShortlist() {
  std::vector<Entry *> runners;
  std::vector<Timing> firstLooks;
  double best = getBestTime();
  for (Entry *entry : getShortlist().finished) {
    if (entry->hasFreshTiming && deservesRace(entry->record.timing, best)) {
      runners.push_back(entry);
      firstLooks.push_back(entry->record.timing);
    }
  }
  if (runners.size() > 1)
    report(formatv("timing the fastest {0} side by side", runners.size()));
  if (!runners.empty())
    time(runners, [&](auto launches) { return race(launches, firstLooks); });
}

void Search::timeShortlistByJob() {
  for (Entry *entry : getShortlist().finished)
    if (!testBed.isDeviceLost() && examiner.load(*entry))
      attempt(entry, [&] { entry->jobsTime = testBed.timeByJob(entry->trial); });
}

double Search::getBestTime() const {
  double best = HUGE_VAL;
  for (const Entry &entry : entries)
    if (entry.isViable() && entry.isAccepted && entry.isTimed())
      best = std::min(best, entry.record.timing.median);
  return best;
}

/// A candidate that was faster than its bound, which shows that the bounds prove nothing here.
const Entry *Search::findBrokenBound() const {
  auto found = llvm::find_if(entries, [](const Entry &entry) {
    return entry.isTimed() && entry.record.timing.median < entry.outcome().prediction->bound;
  });
  return found == entries.end() ? nullptr : &*found;
}

//===----------------------------------------------------------------------===//
// The walk down the ranking
//===----------------------------------------------------------------------===//

/// The pruning rule: an untimed candidate whose bound exceeds the best measured time is `beaten`.
/// Nothing is pruned so in an exhaustive search, or once some candidate has run under its bound.
Search::Shortlist Search::getShortlist() {
  double best = options.exhaustive || findBrokenBound() ? HUGE_VAL : getBestTime();

  Shortlist list{.numFree = budget};
  for (Entry &entry : entries) {
    if (!entry.isViable() || entry.stoppedAfter)
      continue;
    bool hasPlace = entry.isAdmitted && list.numFree > 0;
    list.numFree -= hasPlace;
    if (hasPlace && entry.isAccepted && (entry.isTimed() || !device.hasMeaningfulTimes()))
      list.finished.push_back(&entry);
    else if (entry.outcome().prediction->bound > best && !entry.isTimed())
      list.beaten.push_back(&entry);
    else
      (hasPlace ? list.pending : list.waiting).push_back(&entry);
  }
  return list;
}

/// Gives out at least one free place, or settles the search. The best distinct estimates get the
/// first, stored timings the next, and the rest go where the timings so far point.
void Search::admit(const Shortlist &list) {
  if (isReplay && (admitStored(list) || (isSettled = !list.finished.empty())))
    return;
  size_t numTaken = budget - list.numFree;
  bool mayEndEarly = !options.budget && !options.exhaustive && !options.seconds && !job.hooks.timer;
  bool isNew = session.getNearby().empty();
  bool fitsAll = list.waiting.size() <= list.numFree && !options.seconds && (isNew || !mayEndEarly);
  bool isGuided = device.hasMeaningfulTimes() && !fitsAll && numTaken < kMaxGuidedPlaces;
  if (!isGuided || (isNew && numTaken < kPlacesByEstimate)) {
    auto rivals = llvm::map_to_vector(list.waiting, [](const Entry *entry) {
      return Rival{entry->getEstimate(), entry->ranked->irDigest};
    });
    size_t count = std::min(list.numFree, isGuided ? kPlacesByEstimate - numTaken : budget);
    for (size_t index : chooseDifferent(rivals, count))
      list.waiting[index]->isAdmitted = true;
  } else if (!admitStored(list)) {
    admitBySurrogate(list, mayEndEarly &&
                               list.finished.size() >= (isNew ? kMinTimings : kPlacesPerRound));
  }
}

/// Admits the fastest that an earlier search timed, or in a replay any that it tried.
bool Search::admitStored(const Shortlist &list) {
  Entry *stored = *std::ranges::min_element(list.waiting, {}, [](Entry *entry) {
    return std::pair(entry->isTimed() ? entry->record.timing.median : HUGE_VAL,
                     entry->record.failure.empty());
  });
  stored->isAdmitted = stored->isTimed() || (isReplay && !stored->record.failure.empty());
  return stored->isAdmitted;
}

void Search::admitBySurrogate(const Shortlist &list, bool maySettle) {
  std::vector<Entry *> field;
  std::ranges::merge(list.waiting, list.finished, std::back_inserter(field));
  std::vector<SurrogatePoint> points;
  for (Entry *entry : field)
    points.push_back({&entry->outcome().config, entry->getEstimate(),
                      entry->isTimed() ? std::optional(entry->record.timing) : std::nullopt,
                      !entry->isTimed()});
  Surrogate surrogate(points, session.getNearby());
  isSettled = maySettle && !surrogate.expectsGain();
  if (isSettled)
    return;
  // A round ends where the search may, so that its last timing can follow up all the others.
  bool isNew = session.getNearby().empty();
  size_t numLeft = list.numFree;
  if (isNew && list.finished.size() < kMinTimings)
    numLeft = std::min(numLeft, kMinTimings - list.finished.size());
  bool isLast = numLeft <= kPlacesPerRound || !isNew;
  double optimism = list.finished.empty() ? kFirstOptimism : isLast ? kLastOptimism : kOptimism;
  for (size_t index : surrogate.choose(std::min(numLeft, kPlacesPerRound), optimism))
    field[index]->isAdmitted = true;
}

/// Where a search ends depends on first looks that the race has since replaced, and on what else
/// the store held. So a repeated search must be told that there is nothing more to time.
void Search::markFinished() {
  if (options.seconds || testBed.isDeviceLost())
    return;
  std::vector<Record> records;
  for (Entry *entry : getShortlist().finished)
    if (entry->isTimed() && std::exchange(entry->record.search, searchKey) != searchKey)
      records.push_back(entry->record);
  session.write(records);
}

bool Search::shouldStop() {
  if (getShortlist().finished.empty()) {
    // So many are not all miscompiled: the result depends on the order of sums or of programs.
    size_t numDiffering = llvm::count_if(
        entries, [](const Entry &entry) { return entry.outcome().differsFromInterpreter; });
    return numDiffering >= std::max(budget, kMaxFailuresWithoutResult) ||
           numBlindStops >= kMaxBlindStops;
  }
  size_t failures = llvm::count_if(
      entries, [](const Entry &entry) { return !entry.isViable() || entry.stoppedAfter; });
  return (options.seconds && elapsed.seconds() > *options.seconds) ||
         failures / kReplacementsPerPlace > budget;
}

void Search::advance(llvm::ArrayRef<Entry *> pending) {
  Entry &entry = *pending.front();
  if (Examiner::needsCode(entry)) {
    auto batch = llvm::filter_to_vector(pending, [](Entry *e) { return Examiner::needsCode(*e); });
    batch.truncate(std::min(batch.size(), kCompilesPerThread * numThreads()));
    report(formatv("compiling {0} configuration{1}", batch.size(), batch.size() == 1 ? "" : "s"));
    examiner.compileAll(batch);
  }
  if (entry.record.failure.empty() && (examiner.needsCheck(entry) || !entry.isTimed()))
    report(formatv("{0} {1}", device.hasMeaningfulTimes() ? "checking and timing" : "checking",
                   entry.outcome().config.str()));
  Entry *running = &entry;
  attempt(running, [&] { examiner.examine(entry); });
  if (entry.isAccepted && device.hasMeaningfulTimes() && !entry.isTimed() &&
      !testBed.isDeviceLost() && examiner.load(entry))
    time(&entry, [&](auto launches) { return std::vector{screen(launches[0], getBestTime())}; });
}

/// Gives another try to one that was stopped under a limit that has since turned out too tight.
bool Search::retryStopped(const Shortlist &list) {
  isPatient |= list.finished.empty();
  for (Entry &entry : entries) {
    if (entry.stoppedAfter && 2 * *entry.stoppedAfter < getTimeLimit(entry) && !shouldStop()) {
      entry.stoppedAfter.reset();
      return true;
    }
  }
  return false;
}

/// Where all differ from the interpreter, the compiler is not the likely cause.
bool Search::retryUnchecked(const Shortlist &list) {
  auto differs = [](const Entry &entry) { return entry.outcome().differsFromInterpreter; };
  auto first = llvm::find_if(entries, differs);
  if (!job.isLaunch || !list.finished.empty() || first == entries.end())
    return false;
  warnings.push_back(
      formatv("no configuration agrees with the reference interpreter, as when a sum "
              "cancels down to its rounding error, so all are timed unchecked: {0} {1}",
              first->outcome().config.str(), first->outcome().reason));
  testBed.stopComparing();
  for (Entry &entry : llvm::make_filter_range(entries, differs))
    entry.pardon();
  return true;
}

void Search::walk() {
  while (!testBed.isDeviceLost()) {
    Shortlist list = getShortlist();
    if (!list.pending.empty() && !shouldStop())
      advance(list.pending);
    else if (list.numFree > 0 && !list.waiting.empty() && !isSettled && !shouldStop())
      admit(list);
    else if (!retryStopped(list) && !retryUnchecked(list))
      return job.hooks.timer ? timeShortlistByJob() : raceShortlist();
  }
}

/// Those that differ only in warps and stages touch the same data, and so share a verdict.
void Search::checkAll() {
  llvm::DenseMap<const autotune::Contender *, const Entry *> examined;
  for (Entry &entry : entries) {
    const Entry *&twin = examined[entry.ranked->contender.get()];
    if (twin && twin->outcome().status == Status::Wrong)
      entry.fail(twin->outcome().error.value_or(Error(twin->outcome().reason)));
    if (twin)
      continue;
    Entry *running = &entry;
    report("checking " + entry.outcome().config.str());
    attempt(running, [&] { examiner.examine(entry); });
    if (entry.isAccepted || entry.outcome().status == Status::Wrong)
      twin = &entry;
  }
}

std::vector<std::string> Search::run(size_t numPlaces, bool checksAll) {
  budget = numPlaces;
  auto keys = llvm::map_to_vector(entries, [](const Entry &entry) { return entry.record.key; });
  llvm::sort(keys);
  searchKey = digest(formatv("{0} {1} {2} {3}", llvm::join(keys, ""), budget,
                             options.budget.has_value(), options.exhaustive || job.hooks.timer)
                         .str());
  isReplay = !options.seconds &&
             llvm::any_of(entries, [&](const Entry &e) { return e.record.search == searchKey; });
  try {
    if (checksAll)
      checkAll();
    walk();
    markFinished();
    predictIfNoneFinished();
  } catch (const Uncontained &obstacle) {
    std::vector<Entry *> field;
    for (Entry &entry : entries)
      if (entry.isViable() && !entry.stoppedAfter && entry.record.failure.empty())
        field.push_back(&entry);
    predict(field, llvm::Twine("the kernel cannot be tried safely, since ") + obstacle.what());
  }
  return conclude();
}

//===----------------------------------------------------------------------===//
// The end
//===----------------------------------------------------------------------===//

/// Keeps the first of `field` that can be launched.
void Search::predict(llvm::ArrayRef<Entry *> field, const llvm::Twine &cause) {
  for (Entry *entry : field) {
    entry->pardon();
    if (examiner.load(*entry)) {
      entry->outcome().status = Status::Kept;
      warnings.push_back((cause + "; so the winner is predicted").str());
      hasPredicted = true;
      return;
    }
  }
}

/// A trial can fail where a plain launch works.
void Search::predictIfNoneFinished() {
  if (testBed.isDeviceLost() || !getShortlist().finished.empty())
    return;
  std::vector<Entry *> stopped, strays;
  for (Entry &entry : entries) {
    if (entry.stoppedAfter)
      stopped.push_back(&entry);
    else if (testBed.mayRunUntuned(entry.trial))
      strays.push_back(&entry);
  }
  // One that is only slow is a better bet than one whose programs wait for ever.
  std::ranges::stable_partition(stopped, [](Entry *e) { return *e->stoppedAfter < HUGE_VAL; });
  if (!stopped.empty())
    predict(stopped, "no trial ended in time");
  else
    predict(strays, "the kernel reaches memory beyond its arrays, which trials do not have");
}

bool Search::canResume() const {
  size_t numViable = llvm::count_if(entries, std::mem_fn(&Entry::isViable));
  return testBed.isDeviceLost() && session.remembers() && examiner.trustsStoredFailures() &&
         numViable > 0 &&
         (examiner.hasAcceptedAny() || entries.size() - numViable < kMaxFailuresWithoutResult);
}

std::vector<std::string> Search::conclude() {
  llvm::append_range(warnings, examiner.conclude());
  for (Entry &entry : entries) {
    if (!entry.stoppedAfter || !entry.isViable())
      continue;
    entry.outcome().cut = Cut::Heuristic;
    entry.outcome().reason = *entry.stoppedAfter == HUGE_VAL
                                 ? "its programs wait for each other for ever"
                                 : formatv("stopped after {0:f1} s", *entry.stoppedAfter).str();
  }
  Shortlist list = hasPredicted ? Shortlist() : getShortlist();
  for (Entry *entry : list.finished) {
    Outcome &outcome = entry->outcome();
    outcome.isChecked = entry->record.isChecked;
    outcome.isStored = entry->isTimed() && !entry->hasFreshTiming && !entry->jobsTime;
    if (entry->jobsTime)
      outcome.timing = Timing::of({*entry->jobsTime});
    else if (entry->isTimed())
      outcome.timing = entry->record.timing;
    outcome.status = outcome.timing ? Status::Timed : Status::Kept;
  }
  for (Entry *entry : list.waiting)
    if (isSettled && list.numFree > 0)
      entry->outcome().reason = "it is unlikely to win by over 1%";
  for (Entry *entry : list.beaten) {
    entry->outcome().cut = Cut::Proven;
    entry->outcome().reason = "its bound exceeds the best time";
  }
  if (const Entry *entry = findBrokenBound())
    warnings.push_back(formatv("{0} beat its bound, so bounds pruned nothing; the ceilings may be "
                               "too low, which 'ridge calibrate' on a quiet machine mends",
                               entry->outcome().config.str()));
  if (testBed.isDeviceLost())
    warnings.push_back(formatv("a configuration's fault has left the device unusable in this "
                               "process, so the search ended early{0}",
                               canResume() ? "; run it again to go on without that one" : ""));
  return warnings;
}

} // namespace ridge::tuner
