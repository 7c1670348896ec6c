#include "autotune/search/Search.h"

#include "autotune/search/Surrogate.h"
#include "lib/compiler/Compiler.h"
#include "lib/emulator/EmulatorDevice.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::search {

using llvm::formatv;

/// Candidates are compiled this many to a thread at a time: enough to even out their lengths.
static constexpr size_t kCompilesPerThread = 4;
/// So many places go to the best estimates. Later ones are given out a few at a time, so that each
/// round learns from the last and still compiles in parallel, until choosing would cost too much.
static constexpr size_t kPlacesByEstimate = 3;
static constexpr size_t kPlacesPerRound = 2;
static constexpr size_t kMaxGuidedPlaces = 40;
static constexpr double kLaterCheckShare = 0.1;
/// How many witnesses, and how many seconders, may be checked beyond the budget.
static constexpr int kMaxExtraChecks = 3;
/// A candidate that fails gives its place to the next, up to this many times for each place.
static constexpr size_t kReplacementsPerPlace = 4;
/// Those within this factor of the fastest are timed again, side by side.
static constexpr double kContenderRatio = 1.25;

Search::Search(const Job &job, Device &device, const TuningOptions &options, Logbook &logbook,
               llvm::MutableArrayRef<RankedCandidate> ranking, const Elapsed &elapsed)
    : job(job), device(device), options(options), logbook(logbook), elapsed(elapsed),
      testBed(job, device) {
  for (RankedCandidate &ranked : ranking)
    if (ranked.isViable())
      entries.push_back({&ranked, logbook.find(ranked), {ranked.outcome.candidate, ranked.traits}});
}

void Search::report(const std::string &message) const {
  if (options.progress)
    options.progress(message);
}

void Search::reject(Entry &entry, Status status, std::string reason) {
  entry.outcome().status = status;
  entry.outcome().reason = std::move(reason);
  entry.trial.executable.reset();
}

//===----------------------------------------------------------------------===//
// Compiling
//===----------------------------------------------------------------------===//

void Search::compileAll(llvm::ArrayRef<Entry *> batch) {
  std::vector<CompiledKernel> kernels(batch.size());
  parallelFor(std::ssize(batch), [&](int64_t begin, int64_t end, unsigned) {
    for (int64_t i = begin; i < end; ++i) {
      Call call = job.candidates[batch[i]->trial.candidate].call;
      call.options.target = device.target();
      try {
        kernels[i] =
            (options.useCache ? compileCached : compile)(*job.kernel, call.signature, call.options);
      } catch (const Error &error) {
        reject(*batch[i], Status::Invalid, error.what());
      }
    }
  });

  for (auto [entry, kernel] : llvm::zip_equal(batch, kernels)) {
    if (!entry->ranked->isViable())
      continue;
    entry->record.code =
        digest(kernel.code + describeLaunch(job.candidates[entry->trial.candidate].call) +
               std::to_string(kernel.target.isCuda() ? kernel.numWarps : 0));
    try {
      entry->trial.executable = device.load(kernel);
    } catch (const Error &error) {
      reject(*entry, Status::Invalid, error.what());
    }
  }
}

/// Returns whether the entry can be launched.
bool Search::load(Entry &entry) {
  if (entry.ranked->isViable() && !entry.trial.executable)
    compileAll(&entry);
  return entry.ranked->isViable();
}

/// Catches what the ranking cannot know: a knob that the back end turned out to ignore.
bool Search::isDuplicate(Entry &entry) {
  Entry *original = entriesByCode.try_emplace(entry.record.code, &entry).first->second;
  if (original == &entry)
    return false;
  if (entry.trial.executable)
    logbook.write(entry.record);
  reject(entry, Status::Duplicate, "the same code as " + original->outcome().config.str());
  return true;
}

//===----------------------------------------------------------------------===//
// Checking
//===----------------------------------------------------------------------===//

/// A stored verdict stands if it is the first, or if it names an answer that is already here.
bool Search::needsCheck(const Entry &entry) const {
  return !entry.answer && (entry.record.answer.empty() || job.hooks.checkOutput ||
                           (!ballot.empty() && !ballot.findNamed(entry.record.answer)));
}

std::optional<Check> Search::check(Entry &entry) {
  if (!load(entry))
    return std::nullopt;
  Check check =
      testBed.check(entry.trial, options.checkSeconds * (ballot.empty() ? 1 : kLaterCheckShare));
  if (!check.failure.empty()) {
    reject(entry, Status::Wrong, check.failure);
    return std::nullopt;
  }
  entry.outcome().interpretedPrograms = check.interpretedPrograms;
  if (const emulator::Profile *profile = emulator::lastProfile(*entry.trial.executable))
    entry.outcome().profile = *profile;
  if (!check.obstacle.empty() && ballot.empty())
    warnings.push_back("the reference interpreter cannot check this kernel: " + check.obstacle);
  return check;
}

void Search::join(Entry &entry, size_t answer) {
  ballot.vote(answer, entry.ranked->irDigest, entry.ranked->coverage);
  entry.record.answer = ballot[answer].name;
  entry.answer = answer;
}

/// Gives the entry an answer, or rejects it.
void Search::examine(Entry &entry) {
  if (entry.answer || !entry.ranked->isViable() || (entry.record.code.empty() && !load(entry)) ||
      isDuplicate(entry))
    return;

  auto rerun = [&](size_t founder) {
    std::optional<Check> repeated = check(entries[founder]);
    return repeated ? std::optional(std::move(repeated->outputs)) : std::nullopt;
  };
  Ballot::Answer proposal{entry.record.answer, static_cast<size_t>(&entry - entries.data())};
  if (!needsCheck(entry))
    return join(entry, ballot.empty() ? ballot.match(proposal, {}, rerun)
                                      : *ballot.findNamed(proposal.name));

  std::optional<Check> passed = check(entry);
  if (!passed)
    return;
  entry.record.isChecked = passed->obstacle.empty();
  proposal.name = entry.record.key;
  proposal.outputs = std::move(passed->outputs);
  // The job's own check has the last word, so then all that pass it agree.
  if (job.hooks.checkOutput)
    proposal.outputs->clear();
  join(entry, ballot.match(std::move(proposal), testBed.getTolerance(entry.trial), rerun));
  logbook.write(entry.record);
}

/// The best candidate that covers more data than any answer does. Skipping data is fast, so without
/// it the budget could go wholly to candidates that agree on a wrong result.
Search::Entry *Search::findWitness() {
  Entry *witness = nullptr;
  double most = ballot.empty() || job.hooks.checkOutput ? 0 : ballot[*ballot.getLeader()].coverage;
  if (most == 0)
    return nullptr;
  for (Entry &entry : entries) {
    if (entry.ranked->isViable() && !entry.answer && entry.ranked->coverage > most) {
      witness = &entry;
      most = entry.ranked->coverage;
    }
  }
  return witness;
}

/// The next specialisation to hear, if the leading answer rests on one vote or is tied.
Search::Entry *Search::findSeconder() {
  if (!ballot.isInDoubt() || job.hooks.checkOutput)
    return nullptr;
  for (Entry &entry : entries)
    if (entry.ranked->isViable() && !ballot.hasVoted(entry.ranked->irDigest))
      return &entry;
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Timing
//===----------------------------------------------------------------------===//

void Search::time(Entry &entry) {
  if (entry.isTimed() || !load(entry))
    return;
  try {
    entry.record.timing = screen([&] { return testBed.time(entry.trial); }, getBestTime());
  } catch (const KernelFault &fault) {
    return reject(entry, Status::Wrong, fault.what());
  }
  entry.hasFreshTiming = true;
  logbook.write(entry.record);
}

void Search::timeAgain() {
  for (Entry *entry : getShortlist().finished) {
    if (!entry->hasFreshTiming)
      continue;
    try {
      entry->record.timing = screenAgain([&] { return testBed.time(entry->trial); },
                                         entry->record.timing, getBestTime());
      logbook.write(entry->record);
    } catch (const KernelFault &fault) {
      reject(*entry, Status::Wrong, fault.what());
    }
  }
}

double Search::getBestTime() const {
  double best = HUGE_VAL;
  std::optional<size_t> leader = ballot.getLeader();
  for (const Entry &entry : entries)
    if (entry.ranked->isViable() && entry.answer && entry.answer == leader && entry.isTimed())
      best = std::min(best, entry.record.timing.median);
  return best;
}

/// A candidate that was faster than its bound, which shows that the bounds prove nothing here.
const Search::Entry *Search::findBrokenBound() const {
  auto found = llvm::find_if(entries, [](const Entry &entry) {
    return entry.isTimed() && entry.record.timing.median < entry.outcome().prediction->bound;
  });
  return found == entries.end() ? nullptr : &*found;
}

void Search::timeContenders() {
  std::vector<Entry *> contenders = getShortlist().finished;
  double best = getBestTime();
  std::erase_if(contenders, [&](Entry *entry) {
    return !entry->hasFreshTiming || entry->record.timing.fastest > kContenderRatio * best;
  });
  if (contenders.empty())
    return;
  if (contenders.size() > 1)
    report(formatv("timing the fastest {0} side by side", contenders.size()));

  std::vector<Stopwatch> launches;
  Entry *running = nullptr;
  for (Entry *entry : contenders)
    launches.emplace_back([&, entry] { return testBed.time((running = entry)->trial); });
  try {
    std::vector<Record> records;
    for (auto [entry, timing] : llvm::zip_equal(contenders, timeInterleaved(launches, best))) {
      entry->record.timing = timing;
      records.push_back(entry->record);
    }
    logbook.write(records);
  } catch (const KernelFault &fault) {
    reject(*running, Status::Wrong, fault.what());
  }
}

//===----------------------------------------------------------------------===//
// The walk down the ranking
//===----------------------------------------------------------------------===//

Search::Shortlist Search::getShortlist() {
  std::optional<size_t> leader = ballot.getLeader();
  double best = options.exhaustive || findBrokenBound() ? HUGE_VAL : getBestTime();

  Shortlist list{.numFree = budget};
  for (Entry &entry : entries) {
    if (!entry.ranked->isViable() || entry.dissentsFrom(leader))
      continue;
    bool hasPlace = entry.isAdmitted && list.numFree > 0;
    list.numFree -= hasPlace;
    if (hasPlace && entry.answer && (entry.isTimed() || !device.hasMeaningfulTimes()))
      list.finished.push_back(&entry);
    else if (entry.outcome().prediction->bound > best && !entry.isTimed())
      list.beaten.push_back(&entry);
    else
      (hasPlace ? list.pending : list.waiting).push_back(&entry);
  }
  return list;
}

/// Gives out at least one free place. The best estimates get the first, stored timings the next,
/// and the rest go where the timings so far point.
void Search::admit(const Shortlist &list) {
  size_t numTaken = budget - list.numFree;
  bool fitsAll = list.waiting.size() <= list.numFree && !options.seconds;
  bool isGuided = device.hasMeaningfulTimes() && !fitsAll && numTaken < kMaxGuidedPlaces;
  if (!isGuided || numTaken < kPlacesByEstimate) {
    size_t count = std::min(list.numFree, isGuided ? kPlacesByEstimate - numTaken : budget);
    for (Entry *entry : llvm::ArrayRef(list.waiting).take_front(count))
      entry->isAdmitted = true;
    return;
  }

  auto getTime = [](Entry *entry) {
    return entry->isTimed() ? entry->record.timing.median : HUGE_VAL;
  };
  Entry *stored =
      *llvm::min_element(list.waiting, [&](Entry *a, Entry *b) { return getTime(a) < getTime(b); });
  if (stored->isTimed()) {
    stored->isAdmitted = true;
    return;
  }

  std::vector<Prospect> prospects;
  for (Entry *entry : llvm::concat<Entry *const>(list.waiting, list.finished))
    prospects.push_back({&entry->outcome().config, entry->outcome().prediction->estimate,
                         entry->isTimed() ? std::optional(entry->record.timing) : std::nullopt,
                         !entry->isTimed()});
  for (size_t index : chooseProspects(prospects, std::min(list.numFree, kPlacesPerRound)))
    list.waiting[index]->isAdmitted = true;
}

bool Search::shouldStop() {
  if (getShortlist().finished.empty())
    return false;
  std::optional<size_t> leader = ballot.getLeader();
  size_t failures = llvm::count_if(entries, [&](const Entry &entry) {
    return !entry.ranked->isViable() || entry.dissentsFrom(leader);
  });
  return (options.seconds && elapsed.seconds() > *options.seconds) ||
         failures / kReplacementsPerPlace > budget;
}

void Search::advance(llvm::ArrayRef<Entry *> pending) {
  Entry &entry = *pending.front();
  auto needsCode = [&](Entry *e) { return !e->trial.executable && e->record.code.empty(); };
  if (needsCode(&entry)) {
    auto batch = llvm::to_vector(llvm::make_filter_range(pending, needsCode));
    batch.truncate(std::min(batch.size(), kCompilesPerThread * numThreads()));
    report(formatv("compiling {0} configuration{1}", batch.size(), batch.size() == 1 ? "" : "s"));
    compileAll(batch);
  }
  if (entry.ranked->isViable() && (needsCheck(entry) || !entry.isTimed()))
    report(formatv("{0} {1}", device.hasMeaningfulTimes() ? "checking and timing" : "checking",
                   entry.outcome().config.str()));
  examine(entry);
  if (entry.answer && entry.answer == ballot.getLeader() && device.hasMeaningfulTimes())
    time(entry);
}

std::vector<std::string> Search::run(size_t numPlaces) {
  budget = numPlaces;
  for (int witnesses = 0, seconders = 0;;) {
    Shortlist list = getShortlist();
    if (Entry *witness = findWitness(); witness && ++witnesses <= kMaxExtraChecks)
      examine(*witness);
    else if (!list.pending.empty() && !shouldStop())
      advance(list.pending);
    else if (list.numFree > 0 && !list.waiting.empty() && !shouldStop())
      admit(list);
    else if (Entry *seconder = findSeconder(); seconder && ++seconders <= kMaxExtraChecks)
      examine(*seconder);
    else
      break;
  }
  if (device.hasMeaningfulTimes()) {
    timeAgain();
    timeContenders();
  }
  testBed.restore();
  conclude();
  return warnings;
}

void Search::rejectDissenters() {
  std::optional<size_t> leader = ballot.getLeader();
  size_t count = 0;
  for (Entry &entry : entries) {
    if (!entry.ranked->isViable() || !entry.dissentsFrom(leader))
      continue;
    std::string reason =
        "computes something other than " + entries[ballot[*leader].founder].outcome().config.str();
    if (const auto &differences = ballot[*entry.answer].differences; differences.contains(*leader))
      reason += ": " + differences.at(*leader);
    reject(entry, Status::Wrong, reason);
    ++count;
  }
  if (count > 0)
    warnings.push_back(formatv("the result depends on the configuration: the winner's covers the "
                               "most data or is the most common, and {0} gave another",
                               count));
}

void Search::conclude() {
  rejectDissenters();
  std::vector<Record> changed;
  bool isChecked = false;
  for (Entry &entry : entries) {
    bool isAccepted = entry.answer && entry.ranked->isViable();
    isChecked |= isAccepted && entry.record.isChecked;
    if ((isAccepted || entry.outcome().status == Status::Wrong) &&
        std::exchange(entry.record.isAccepted, isAccepted) != isAccepted)
      changed.push_back(entry.record);
  }
  logbook.write(changed);

  Shortlist list = getShortlist();
  for (Entry *entry : list.finished) {
    Outcome &outcome = entry->outcome();
    outcome.status = entry->isTimed() ? Status::Timed : Status::Kept;
    outcome.isChecked = isChecked;
    outcome.isStored = entry->isTimed() && !entry->hasFreshTiming;
    if (entry->isTimed())
      outcome.timing = entry->record.timing;
  }
  for (Entry *entry : list.beaten) {
    entry->outcome().cut = Cut::Proven;
    entry->outcome().reason = "its bound exceeds the best time";
  }
  if (const Entry *entry = findBrokenBound())
    warnings.push_back(formatv("{0} beat its bound, so bounds pruned nothing; the ceilings may be "
                               "too low, which 'ridge calibrate' on a quiet machine mends",
                               entry->outcome().config.str()));
}

} // namespace ridge::search
