#pragma once

#include "autotune/search/Examiner.h"

namespace ridge::search {

/// The walk down the ranking: which candidates get a place in the budget, and their timing. Only
/// one that the `Examiner` accepts is timed, and only such a one can win.
class Search {
public:
  Search(const Job &job, Device &device, const TuningOptions &options, Logbook &logbook,
         llvm::MutableArrayRef<RankedCandidate> ranking, const Elapsed &elapsed);

  /// Keeps at most `budget` candidates, and sets the status of every viable one but those that it
  /// has no time or budget for. Returns the warnings.
  std::vector<std::string> run(size_t budget);

  /// Whether a fault ended `run`, and the same search in a new process would get further.
  bool canResume() const;

private:
  /// The candidates within the budget that are done and still to do, and all that a bound rules
  /// out.
  struct Shortlist {
    std::vector<Entry *> finished, pending, beaten;
    /// Those that could still be given a place, and how many places are free.
    std::vector<Entry *> waiting;
    size_t numFree = 0;
  };
  using Method = llvm::function_ref<std::vector<Timing>(llvm::ArrayRef<Stopwatch>)>;

  void report(const std::string &message) const;

  /// Times and stores all of `batch`. If one faults, it fails and the others stay as they were.
  void time(llvm::ArrayRef<Entry *> batch, Method method);
  void raceShortlist();
  double getBestTime() const;
  const Entry *findBrokenBound() const;

  Shortlist getShortlist();
  void admit(const Shortlist &list);
  bool shouldStop();
  void advance(llvm::ArrayRef<Entry *> pending);
  std::vector<std::string> conclude();

  Device &device;
  const TuningOptions &options;
  Logbook &logbook;
  const Elapsed &elapsed;
  TestBed testBed;
  std::vector<Entry> entries;
  Examiner examiner;
  size_t budget = 0;
};

} // namespace ridge::search
