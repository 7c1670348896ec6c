#pragma once

#include "autotune/search/Ballot.h"
#include "autotune/search/Entry.h"
#include "autotune/search/Logbook.h"
#include "autotune/search/Tuner.h"

#include "llvm/ADT/StringSet.h"

namespace ridge::search {

/// Compiles candidates, and finds out which of them compute the right thing: those that pass their
/// own check and give the `Ballot`'s leading answer.
class Examiner {
public:
  Examiner(const Job &job, Device &device, const TuningOptions &options, Logbook &logbook,
           TestBed &testBed, llvm::MutableArrayRef<Entry> entries);

  static bool needsCode(const Entry &entry);
  /// In parallel.
  void compileAll(llvm::ArrayRef<Entry *> batch);
  /// Compiles the entry if need be, and returns whether it can be launched.
  bool load(Entry &entry);

  bool needsCheck(const Entry &entry) const;
  /// Gives the entry an answer, or rejects it.
  void examine(Entry &entry);
  std::optional<size_t> getLeader() const { return ballot.getLeader(); }
  /// Whether a candidate that an earlier search saw fail is left alone.
  bool trustsStoredFailures() const { return !retriesAll; }

  /// The best candidate that covers more data than any answer does. Skipping data is fast, so
  /// without it the budget could go wholly to candidates that agree on a wrong result.
  Entry *findWitness();
  /// The next specialisation to hear, if the leading answer rests on one vote or is tied.
  Entry *findSeconder();

  /// Rejects all that give another answer than the leading one, stores the verdicts, and returns
  /// the warnings.
  std::vector<std::string> conclude();

private:
  size_t getIndex(const Entry &entry) const { return &entry - entries.data(); }
  bool isDuplicate(Entry &entry);
  /// Nothing if the entry fails.
  std::optional<Check> check(Entry &entry, std::optional<double> interpreterSeconds);
  std::optional<std::vector<Output>> rerun(size_t founder);
  bool joinIfAgrees(Entry &entry);
  void join(Entry &entry, size_t answer);
  void rejectDissenters();
  void storeVerdicts();

  const Job &job;
  Device &device;
  const TuningOptions &options;
  Logbook &logbook;
  TestBed &testBed;
  llvm::MutableArrayRef<Entry> entries;
  Ballot ballot;
  llvm::StringMap<Entry *> entriesByCode;
  /// The keys of the records that came from the store with a failure.
  llvm::StringSet<> storedFailures;
  bool retriesAll = false;
  std::vector<std::string> warnings;
};

} // namespace ridge::search
