#pragma once

#include "autotune/checking/TestBed.h"
#include "autotune/search/Ranking.h"
#include "autotune/store/Store.h"

namespace ridge::tuner {

/// A candidate that the ranking left viable, on its way through a search.
struct Entry {
  RankedCandidate *ranked;
  /// Its `code` and `timing` fill in as it is compiled and timed.
  Record record;
  Trial trial;
  /// Whether it has passed its check, in this search or a stored one.
  bool isAccepted = false;
  bool hasFreshTiming = false;
  /// Whether it has been given a place in the budget. It gives that up if it fails.
  bool isAdmitted = false;
  /// The time limit that its last trial ran into, if any.
  std::optional<double> stoppedAfter;
  /// What the job's own timer says of it. That is not stored.
  std::optional<double> jobsTime;

  Outcome &outcome() const { return ranked->outcome; }
  bool isViable() const { return ranked->isViable(); }
  double getEstimate() const { return outcome().prediction->estimate; }
  bool isTimed() const { return record.timing.repeats > 0; }

  void reject(Status status, const Error &error) {
    outcome().reject(status, error);
    trial.executable.reset();
  }

  /// Rejects it for a reason that a later search would meet again: as invalid if it gave no code,
  /// and else as wrong.
  void fail(const Error &error) {
    record.failure = error.serialise();
    record.timing = {};
    reject(record.code.empty() ? Status::Invalid : Status::Wrong, error);
  }

  /// Makes it viable again.
  void pardon() {
    record.failure.clear();
    outcome().status = Status::Pruned;
    outcome().reason.clear();
    outcome().error.reset();
    outcome().differsFromInterpreter = false;
  }
};

} // namespace ridge::tuner
