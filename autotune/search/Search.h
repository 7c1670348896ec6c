#pragma once

#include "autotune/search/Ballot.h"
#include "autotune/search/Logbook.h"
#include "autotune/search/TestBed.h"
#include "autotune/search/Tuner.h"

namespace ridge::search {

/// The part of a tuning that compiles, checks and times. Only a
/// candidate that gives the `Ballot`'s leading answer is timed, and only such a one can win.
class Search {
public:
  Search(const Job &job, Device &device, const TuningOptions &options, Logbook &logbook,
         llvm::MutableArrayRef<RankedCandidate> ranking, const Elapsed &elapsed);

  /// Keeps at most `budget` candidates, and sets the status of every viable one but those that it
  /// has no time or budget for. Returns the warnings.
  std::vector<std::string> run(size_t budget);

private:
  /// A viable candidate.
  struct Entry {
    RankedCandidate *ranked;
    /// Its `code`, `answer` and `timing` fill in as it is compiled, checked and timed.
    Record record;
    Trial trial;
    /// The index of its answer, once it is known.
    std::optional<size_t> answer;
    bool hasFreshTiming = false;
    /// Whether it has been given a place in the budget. It gives that up if it fails.
    bool isAdmitted = false;

    Outcome &outcome() const { return ranked->outcome; }
    bool isTimed() const { return record.timing.repeats > 0; }
    bool dissentsFrom(std::optional<size_t> leader) const { return answer && answer != leader; }
  };

  /// The candidates within the budget that are done and still to do, and all that a bound rules
  /// out.
  struct Shortlist {
    std::vector<Entry *> finished, pending, beaten;
    /// Those that could still be given a place, and how many places are free.
    std::vector<Entry *> waiting;
    size_t numFree = 0;
  };

  void report(const std::string &message) const;
  void reject(Entry &entry, Status status, std::string reason);

  void compileAll(llvm::ArrayRef<Entry *> batch);
  bool load(Entry &entry);
  bool isDuplicate(Entry &entry);

  bool needsCheck(const Entry &entry) const;
  void examine(Entry &entry);
  std::optional<Check> check(Entry &entry);
  void join(Entry &entry, size_t answer);
  Entry *findWitness();
  Entry *findSeconder();

  void time(Entry &entry);
  void timeAgain();
  void timeContenders();
  double getBestTime() const;
  const Entry *findBrokenBound() const;

  Shortlist getShortlist();
  void admit(const Shortlist &list);
  bool shouldStop();
  void advance(llvm::ArrayRef<Entry *> pending);
  void rejectDissenters();
  void conclude();

  const Job &job;
  Device &device;
  const TuningOptions &options;
  Logbook &logbook;
  const Elapsed &elapsed;
  TestBed testBed;
  size_t budget = 0;
  std::vector<Entry> entries;
  Ballot ballot;
  llvm::StringMap<Entry *> entriesByCode;
  std::vector<std::string> warnings;
};

} // namespace ridge::search
