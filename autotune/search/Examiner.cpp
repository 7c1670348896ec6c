#include "autotune/search/Examiner.h"

#include "lib/compiler/Compiler.h"
#include "lib/emulator/EmulatorDevice.h"
#include "lib/runtime/ThreadPool.h"

namespace ridge::tuner {

Examiner::Examiner(const Job &job, Device &device, const TuningOptions &options,
                   StoreSession &session, TestBed &testBed, llvm::MutableArrayRef<Entry> entries)
    : job(job), device(device), options(options), session(session), testBed(testBed),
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
        batch[i]->fail(error);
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
      entry->fail(error);
    } catch (const Error &error) {
      // It may pass, as a lack of memory does.
      entry->reject(Status::Invalid, error);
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
    session.write(entry.record);
  entry.trial.executable.reset();
  entry.outcome().markDuplicateOf(original->outcome());
  return true;
}

//===----------------------------------------------------------------------===//
// Checking
//===----------------------------------------------------------------------===//

/// Only a candidate that has passed is timed, so a stored timing stands for its check.
bool Examiner::needsCheck(const Entry &entry) const {
  return !entry.isAccepted && entry.record.failure.empty() &&
         (!entry.isTimed() || job.hooks.hasOwnCheck());
}

bool Examiner::passesCheck(Entry &entry) {
  if (testBed.isDeviceLost() || !load(entry))
    return false;
  Check check = testBed.check(entry.trial, options.checkSeconds);
  if (check.failure) {
    entry.outcome().differsFromInterpreter = check.differsFromInterpreter;
    entry.fail(*check.failure);
    return false;
  }
  entry.outcome().interpretedPrograms += check.interpretedPrograms;
  if (const emulator::Profile *profile = emulator::lastProfile(*entry.trial.executable))
    entry.outcome().profile = *profile;
  if (!check.obstacle.empty() && !hasAcceptedAny())
    warnings.push_back("the reference interpreter cannot check this kernel: " + check.obstacle);
  entry.record.isChecked = check.isConfirmed;
  return true;
}

void Examiner::examine(Entry &entry) {
  if (entry.isAccepted || !entry.isViable())
    return;
  if (!entry.record.failure.empty())
    return entry.fail(Error::deserialise(entry.record.failure));
  if ((needsCode(entry) && !load(entry)) || isDuplicate(entry))
    return;
  if (needsCheck(entry) && !passesCheck(entry))
    return;
  entry.isAccepted = true;
  ++numAccepted;
}

std::vector<std::string> Examiner::conclude() {
  // A failure is the candidate's own if another passed on the same data. One that cost the device
  // is stored in any case, or the next search would end at the same place.
  if (job.hooks.hasOwnCheck() || (!hasAcceptedAny() && !testBed.isDeviceLost()))
    return warnings;
  std::vector<Record> failed;
  for (const Entry &entry : entries)
    if (!entry.record.failure.empty() && !storedFailures.contains(entry.record.key))
      failed.push_back(entry.record);
  session.write(failed);
  return warnings;
}

} // namespace ridge::tuner
