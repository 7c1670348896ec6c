#pragma once

#include "autotune/search/Examiner.h"

namespace ridge::tuner {

/// The walk down the ranking: which candidates get a place in the budget, and their timing. Only
/// one that the `Examiner` accepts is timed, and only such a one can win.
///
/// The pruning rule is in `getShortlist`: a candidate whose roofline bound exceeds the best
/// measured time cannot win, and is pruned as *proven*. The rest compete for the budget's places in
/// `admit`, and those left over are pruned as *heuristic*.
class Search {
public:
  Search(const Job &job, Device &device, CacheControl caches, const TuningOptions &options,
         StoreSession &session, llvm::MutableArrayRef<RankedCandidate> ranking,
         const Elapsed &elapsed);

  /// Keeps at most `budget` candidates, and sets the status of every viable one but those that it
  /// has no time or budget for. Returns the warnings. If it `checksAll`, each kernel and grid is
  /// checked, whatever the budget.
  std::vector<std::string> run(size_t budget, bool checksAll);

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

  double getTimeLimit(const Entry &entry) const;
  /// Runs `trials` within the time limit of `running`, which they may point at another entry. If
  /// one of them faults or is stopped, that entry bears it.
  void attempt(Entry *&running, llvm::function_ref<void()> trials);

  /// Times and stores all of `batch`. If one faults, it fails and the others stay as they were.
  void time(llvm::ArrayRef<Entry *> batch, Method method);
  void raceShortlist();
  void timeShortlistByJob();
  double getBestTime() const;
  const Entry *findBrokenBound() const;

  Shortlist getShortlist();
  void admit(const Shortlist &list);
  bool admitStored(const Shortlist &list);
  void admitBySurrogate(const Shortlist &list, bool maySettle);
  void markFinished();
  bool shouldStop();
  void advance(llvm::ArrayRef<Entry *> pending);
  bool retryStopped(const Shortlist &list);
  bool retryUnchecked(const Shortlist &list);
  void checkAll();
  void walk();

  void predict(llvm::ArrayRef<Entry *> field, const llvm::Twine &cause);
  void predictIfNoneFinished();
  std::vector<std::string> conclude();

  const Job &job;
  Device &device;
  const TuningOptions &options;
  StoreSession &session;
  const Elapsed &elapsed;
  std::vector<Entry> entries;
  TestBed testBed;
  Examiner examiner;
  size_t budget = 0;
  /// A digest of the candidates and the budget, and whether a stored search with it ran to its end.
  std::string searchKey;
  bool isReplay = false;
  /// Whether no further place is given out, since nothing left is likely to win.
  bool isSettled = false;
  /// The trials that were stopped before any had ended, and whether the limit has since been
  /// raised.
  size_t numBlindStops = 0;
  bool isPatient = false;
  /// Whether the winner is predicted after all.
  bool hasPredicted = false;
  std::vector<std::string> warnings;
};

} // namespace ridge::tuner
