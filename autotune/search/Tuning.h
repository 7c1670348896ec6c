// What a search found out.

#pragma once

#include "autotune/device/Pipe.h"
#include "autotune/job/Job.h"
#include "autotune/job/Timing.h"
#include "autotune/roofline/Count.h"
#include "autotune/roofline/Roofline.h"
#include "lib/core/Error.h"
#include "lib/core/Launch.h"
#include "lib/emulator/Counters.h"

namespace ridge::tuner {

enum class Status : uint8_t {
  Timed,
  /// It survived where nothing can be timed: on a described card, or in the emulator.
  Kept,
  Pruned,
  /// It gives the same code and launch as another.
  Duplicate,
  /// It does not compile, or does not fit the device.
  Invalid,
  /// It faults, or its output fails the check.
  Wrong,
};

/// Why a configuration was pruned.
enum class Cut : uint8_t {
  None,
  /// Its bound exceeds a measured time, so it cannot win.
  Proven,
  /// The budget went to others that were more promising.
  Heuristic,
};

llvm::StringRef toString(Status status);

/// What the cost model says of one configuration, in FLOP, bytes and seconds.
struct Prediction {
  double flops = 0;
  /// The traffic across each boundary, "dram" (for cold caches) first.
  std::vector<std::pair<std::string, double>> bytes;
  /// What loads and stores ask for, before any cache serves them.
  double requestedBytes = 0;
  /// No run can beat `bound`; `estimate` is the time expected.
  double bound = 0;
  double estimate = 0;
  /// The resource that sets the bound.
  std::string boundLimit;
  /// The resource that dominates the estimate, and how long it is busy.
  std::string limit;
  double limitSeconds = 0;
  /// The pipe that does the most FLOPs, its peak in FLOP/s, and DRAM's in bytes/s.
  autotune::Pipe pipe = autotune::Pipe::F32;
  double peakFlops = 0;
  double peakBandwidth = 0;
  /// On a GPU: what one program needs, and how many programs share an SM.
  int64_t sharedBytes = 0;
  int registers = 0;
  int programsPerSm = 0;
  /// The registers that a thread needs, over the most that it may have.
  double registerNeed = 0;
  /// What the model had to assume.
  std::vector<std::string> assumptions;
  /// Set if other data could make the counts differ much from those assumed.
  std::optional<autotune::WorkRange> range;

  double dramBytes() const { return bytes.empty() ? 0 : bytes.front().second; }
  /// The FLOP/s that this configuration cannot pass.
  double ceiling() const { return flops / bound; }
  autotune::RooflinePoint roofline() const {
    return autotune::placeOnRoofline(flops, dramBytes(), peakFlops, peakBandwidth);
  }
};

/// What became of one candidate.
struct Outcome {
  /// Its index in the job.
  size_t candidate = 0;
  Config config;
  Grid grid;
  Status status = Status::Pruned;
  Cut cut = Cut::None;
  std::string reason;
  /// The error that `reason` renders, if it was one.
  std::optional<Error> error;
  std::optional<Prediction> prediction;
  /// What each thread spills, if ptxas was asked.
  std::optional<int64_t> spillBytes;
  std::optional<Timing> timing;
  /// Whether it ran and its output agreed with the reference, or with an output that did.
  bool isChecked = false;
  /// How many of its programs the reference interpreter ran.
  int64_t interpretedPrograms = 0;
  /// What it did in the emulator.
  std::optional<emulator::Profile> profile;
  /// Whether it cannot be told apart from the winner.
  bool isTied = false;
  /// Whether the result comes from the store rather than from this run.
  bool isStored = false;
  /// Whether it is wrong only in that: it runs, but the reference interpreter gets another result.
  bool differsFromInterpreter = false;
  /// For a duplicate, the configuration that gives the same code.
  std::optional<Config> original;

  bool isKept() const { return status == Status::Timed || status == Status::Kept; }
  void reject(Status verdict, const Error &cause);
  void markDuplicateOf(const Outcome &other);
};

struct Tuning {
  std::string kernel;
  std::string device;
  /// The hardware whose ceilings the predictions use.
  std::string model;
  Config problem;
  /// Whether the winner was chosen by timing.
  bool isMeasured = false;
  /// Whether times and estimates are for a launch that finds nothing in the caches.
  bool hasColdCaches = false;
  /// Whether a fault ended the search, and the same search in a new process would go on from there.
  bool canResume = false;
  double elapsedSeconds = 0;
  /// Every candidate, most promising first.
  std::vector<Outcome> outcomes;
  /// The winner's index in `outcomes`; nothing if every candidate is invalid or wrong.
  std::optional<size_t> best;
  /// What the user should hear even if all went well, such as candidates that disagree.
  std::vector<std::string> warnings;
  /// What was tuned, without its hooks.
  Job job;

  size_t count(Status status) const;
  size_t count(Cut cut) const;
  /// The timed and kept outcomes: the winner, and then the others from fast to slow.
  std::vector<const Outcome *> getShortlist() const;
  /// After how many launches the winner's lead over a typical timed candidate (their median) has
  /// repaid the search. Nothing if it has no lead.
  std::optional<int64_t> paybackLaunches() const;
  /// For a tuning without a winner: an error that gives each different reason.
  Error describeFailure() const;
};

} // namespace ridge::tuner
