#include "autotune/search/Examiner.h"

#include "lib/compiler/Compiler.h"
#include "lib/emulator/EmulatorDevice.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::search {

/// Later candidates are also compared with the first in full, so the interpreter gets less time.
static constexpr double kLaterCheckShare = 0.25;

Examiner::Examiner(const Job &job, Device &device, const TuningOptions &options, Logbook &logbook,
                   TestBed &testBed, llvm::MutableArrayRef<Entry> entries)
    : job(job), device(device), options(options), logbook(logbook), testBed(testBed),
      entries(entries) {
  // Where all have failed, the data is the likelier cause, and it may have been mended since.
  retriesAll = job.hooks.hasOwnCheck() ||
               llvm::all_of(entries, [](Entry &e) { return !e.record.failure.empty(); });
  for (Entry &entry : entries) {
    if (retriesAll)
      entry.record.failure.clear();
    if (!entry.record.failure.empty())
      storedFailures.insert(entry.record.key);
  }
}

//===----------------------------------------------------------------------===//
// Compiling
//===----------------------------------------------------------------------===//

bool Examiner::needsCode(const Entry &entry) {
  return !entry.trial.executable && entry.record.code.empty() && entry.record.failure.empty();
}

void Examiner::compileAll(llvm::ArrayRef<Entry *> batch) {
  std::vector<CompiledKernel> kernels(batch.size());
  parallelFor(std::ssize(batch), [&](int64_t begin, int64_t end, unsigned) {
    for (int64_t i = begin; i < end; ++i) {
      Call call = job.candidates[batch[i]->trial.candidate].call;
      call.options.target = device.target();
      try {
        kernels[i] =
            (options.useCache ? compileCached : compile)(*job.kernel, call.signature, call.options);
      } catch (const Error &error) {
        batch[i]->fail(error.what());
      }
    }
  });

  for (auto [entry, kernel] : llvm::zip_equal(batch, kernels)) {
    if (!entry->isViable())
      continue;
    try {
      entry->trial.executable = device.load(kernel);
      entry->record.code =
          digest(kernel.code + describeLaunch(job.candidates[entry->trial.candidate].call) +
                 std::to_string(kernel.target.isCuda() ? kernel.numWarps : 0));
    } catch (const OutOfResources &error) {
      entry->fail(error.what());
    } catch (const Error &error) {
      // It may pass, as a lack of memory does.
      entry->reject(Status::Invalid, error.what());
    }
  }
}

bool Examiner::load(Entry &entry) {
  if (entry.isViable() && !entry.trial.executable)
    compileAll(&entry);
  return entry.isViable();
}

/// Catches what the ranking cannot know: a knob that the back end turned out to ignore.
bool Examiner::isDuplicate(Entry &entry) {
  Entry *original = entriesByCode.try_emplace(entry.record.code, &entry).first->second;
  if (original == &entry)
    return false;
  if (entry.trial.executable)
    logbook.write(entry.record);
  entry.trial.executable.reset();
  entry.outcome().markDuplicateOf(original->outcome());
  return true;
}

//===----------------------------------------------------------------------===//
// Checking
//===----------------------------------------------------------------------===//

/// A stored verdict stands if it is the first, or if it names an answer that is already here.
bool Examiner::needsCheck(const Entry &entry) const {
  return !entry.answer && entry.record.failure.empty() &&
         (entry.record.answer.empty() || job.hooks.hasOwnCheck() ||
          (!ballot.empty() && !ballot.findNamed(entry.record.answer)));
}

std::optional<Check> Examiner::check(Entry &entry, std::optional<double> interpreterSeconds) {
  if (testBed.isDeviceLost() || !load(entry))
    return std::nullopt;
  Check check = testBed.check(entry.trial, interpreterSeconds);
  if (!check.failure.empty()) {
    entry.outcome().differsFromInterpreter = check.differsFromInterpreter;
    entry.fail(check.failure);
    return std::nullopt;
  }
  entry.outcome().interpretedPrograms += check.interpretedPrograms;
  if (const emulator::Profile *profile = emulator::lastProfile(*entry.trial.executable))
    entry.outcome().profile = *profile;
  if (!check.obstacle.empty() && ballot.empty())
    warnings.push_back("the reference interpreter cannot check this kernel: " + check.obstacle);
  return check;
}

std::optional<std::vector<Output>> Examiner::rerun(size_t founder) {
  std::optional<Check> repeated = check(entries[founder], options.checkSeconds * kLaterCheckShare);
  return repeated ? std::optional(std::move(repeated->outputs)) : std::nullopt;
}

void Examiner::join(Entry &entry, size_t answer) {
  ballot.vote(answer, entry.ranked->irDigest, entry.ranked->coverage,
              entry.outcome().prediction->flops);
  entry.record.answer = ballot[answer].name;
  entry.answer = answer;
}

/// The interpreter has nothing to add about a candidate that cannot leave its buffers, and agrees
/// on every element with one that it has seen.
bool Examiner::joinIfAgrees(Entry &entry) {
  if (ballot.empty() || options.exhaustive || job.hooks.hasOwnCheck() ||
      !entry.trial.traits->staysInBuffers)
    return false;
  std::optional<Check> launched = check(entry, std::nullopt);
  std::optional<size_t> answer =
      launched ? ballot.find(launched->outputs, testBed.getTolerance(entry.trial),
                             [&](size_t founder) { return rerun(founder); })
               : std::nullopt;
  if (answer) {
    entry.record.isChecked = entries[ballot[*answer].founder].record.isChecked;
    join(entry, *answer);
  }
  return answer.has_value();
}

void Examiner::examine(Entry &entry) {
  if (entry.answer || !entry.isViable())
    return;
  if (!entry.record.failure.empty())
    return entry.fail(entry.record.failure);
  if ((needsCode(entry) && !load(entry)) || isDuplicate(entry))
    return;

  Ballot::Answer proposal{entry.record.answer, getIndex(entry)};
  if (!needsCheck(entry))
    return join(entry, ballot.empty() ? ballot.add(proposal) : *ballot.findNamed(proposal.name));

  if (!joinIfAgrees(entry)) {
    std::optional<Check> passed =
        check(entry, options.checkSeconds * (ballot.empty() ? 1 : kLaterCheckShare));
    if (!passed)
      return;
    entry.record.isChecked = passed->obstacle.empty() && job.tolerance.absolute != HUGE_VAL;
    proposal.name = entry.record.key;
    // The job's own check has the last word, so then all that pass it agree.
    proposal.outputs = job.hooks.hasOwnCheck() ? std::vector<Output>() : std::move(passed->outputs);
    Tolerance tolerance = testBed.getTolerance(entry.trial);
    std::optional<size_t> answer =
        ballot.find(*proposal.outputs, tolerance, [&](size_t founder) { return rerun(founder); });
    join(entry, answer ? *answer : ballot.add(std::move(proposal), tolerance));
  }
  logbook.write(entry.record);
}

Entry *Examiner::findWitness() {
  Entry *witness = nullptr;
  double most = ballot.empty() || job.hooks.hasOwnCheck() ? 0 : ballot[*getLeader()].coverage;
  if (most == 0)
    return nullptr;
  for (Entry &entry : entries) {
    if (entry.isViable() && !entry.answer && entry.ranked->coverage > most) {
      witness = &entry;
      most = entry.ranked->coverage;
    }
  }
  return witness;
}

Entry *Examiner::findSeconder() {
  if (!ballot.isInDoubt() || job.hooks.hasOwnCheck())
    return nullptr;
  for (Entry &entry : entries)
    if (entry.isViable() && !ballot.hasVoted(entry.ranked->irDigest))
      return &entry;
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Verdicts
//===----------------------------------------------------------------------===//

void Examiner::rejectDissenters() {
  std::optional<size_t> leader = getLeader();
  size_t count = 0;
  for (Entry &entry : entries) {
    if (!entry.isViable() || !entry.dissentsFrom(leader))
      continue;
    std::string reason =
        "computes something other than " + entries[ballot[*leader].founder].outcome().config.str();
    if (const auto &differences = ballot[*entry.answer].differences; differences.contains(*leader))
      reason += ": " + differences.at(*leader);
    entry.reject(Status::Wrong, reason);
    ++count;
  }
  if (count > 0)
    warnings.push_back(
        llvm::formatv("the result depends on the configuration: {0} gave another than the "
                      "winner's, which stands for touching the most data, being the "
                      "most common or taking the most arithmetic",
                      count));
}

void Examiner::storeVerdicts() {
  // A failure is the candidate's own if another passed on the same data. One that cost the device
  // is stored in any case, or the next search would end at the same place.
  bool storesFailures = !job.hooks.hasOwnCheck() && (!ballot.empty() || testBed.isDeviceLost());
  std::vector<Record> changed;
  for (Entry &entry : entries) {
    Record &record = entry.record;
    bool isAccepted = entry.answer && entry.isViable();
    bool hasNewVerdict = (isAccepted || entry.outcome().status == Status::Wrong) &&
                         std::exchange(record.isAccepted, isAccepted) != isAccepted;
    if (record.failure.empty() ? hasNewVerdict
                               : storesFailures && !storedFailures.contains(record.key))
      changed.push_back(record);
  }
  logbook.write(changed);
}

std::vector<std::string> Examiner::conclude() {
  rejectDissenters();
  storeVerdicts();
  return warnings;
}

} // namespace ridge::search
