#pragma once

#include "autotune/checking/CacheControl.h"
#include "autotune/checking/PrivateMemory.h"
#include "autotune/checking/ReferenceRun.h"
#include "autotune/checking/Watchdog.h"
#include "lib/core/Error.h"

#include <cmath>
#include <set>

namespace ridge::reference {
class OutOfBounds;
} // namespace ridge::reference

namespace ridge::tuner {

/// A compiled candidate, ready to launch.
struct Trial {
  size_t candidate = 0;
  std::shared_ptr<const KernelTraits> traits;
  std::unique_ptr<Executable> executable;
};

struct Check {
  /// The fault, or how the output departs from the reference; nothing if it passed.
  std::optional<Error> failure;
  bool differsFromInterpreter = false;
  /// Whether its output agreed with the reference, or with an output that did.
  bool isConfirmed = false;
  /// What kept the interpreter from confirming a result that has one right value, if anything.
  std::string obstacle;
  int64_t interpretedPrograms = 0;
};

/// Runs trials, and never writes the caller's memory. A trial runs on `PrivateMemory`, or if it may
/// write through addresses that no argument gives, in a child process.
///
/// Whatever launches may throw `Uncontained` and `Overrun`, and passes on what a hook throws.
class TestBed {
public:
  /// `trials` are all that may be run. Unless `interpretsAll`, one that agrees on every element
  /// with an earlier one skips the interpreter.
  TestBed(const Job &job, Device &device, CacheControl caches, std::vector<const Trial *> trials,
          bool interpretsAll);

  /// Launches once on the original data, and compares the output with that of the job's reference,
  /// or else of the reference interpreter, which gets about so long.
  Check check(const Trial &trial, double interpreterSeconds);

  /// One timed launch. What the kernel both reads and writes is reset first, so that every launch
  /// does the same work. Throws `KernelFault`.
  double time(const Trial &trial);
  /// The median that the job's own timer gives such launches.
  double timeByJob(const Trial &trial);

  /// Stops any later launch after so long, except on a GPU.
  void setTimeLimit(double seconds) { timeLimit = seconds; }
  /// The least wall-clock time that a candidate has taken to pass its check.
  double getQuickestLaunch() const { return quickestLaunch; }

  /// From now on a check looks only for faults.
  void stopComparing() { comparesValues = false; }
  /// Whether a candidate failed for leaving its arrays in a way that a plain launch may rely on.
  bool mayRunUntuned(const Trial &trial) const { return strays.contains(trial.candidate); }

  /// Whether a fault has left the device unusable, as on a GPU.
  bool isDeviceLost() const { return hasLostDevice; }

private:
  enum class Reset : uint8_t { Inputs, Everything };

  const Call &getCall(const Trial &trial) const { return job.candidates[trial.candidate].call; }
  Call getPrivateCall(const Trial &trial) const;
  void prepare(const Trial &trial);
  void runBetweenHooks(const Trial &trial, Reset reset, llvm::function_ref<void()> action);
  void runWithinLimit(llvm::function_ref<void()> launch);
  double timeInChild(const Trial &trial, int numLaunches);
  void probeDevice();

  std::vector<Output> locateOutputs(const Trial &trial) const;
  std::vector<Output> copyToHost(std::vector<Output> outputs) const;
  void launchAndInspect(const Trial &trial, llvm::function_ref<void(std::vector<Output>)> inspect);
  Tolerance getTolerance(const Trial &trial) const;
  void probeInChild(const Trial &trial);
  bool mayBeMeant(const Trial &trial, const reference::OutOfBounds &access) const;
  ReferenceRun interpret(const Trial &trial, double seconds);
  Check compareWithJob(const Trial &trial, double seconds);
  Check compareWithInterpreter(const Trial &trial, double seconds);

  const Job &job;
  Device &device;
  CacheControl caches;
  std::vector<const Trial *> trials;
  bool interpretsAll;
  PrivateMemory memory;
  Watchdog watchdog;
  /// The candidates whose footprint `memory` holds.
  std::set<size_t> prepared;
  std::set<size_t> strays;
  /// What the job's own reference gives, or else the first output that the interpreter confirmed.
  std::optional<std::vector<Output>> expected;
  /// Why the interpreter could not run the whole grid for an earlier candidate, where it has to.
  std::string gridObstacle;
  double timeLimit = HUGE_VAL, lastLaunch = HUGE_VAL, quickestLaunch = HUGE_VAL;
  bool comparesValues = true;
  bool hasLostDevice = false;
};

} // namespace ridge::tuner
