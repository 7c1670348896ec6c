#pragma once

#include "autotune/search/KernelTraits.h"
#include "autotune/search/ReferenceRun.h"

namespace ridge::search {

/// A compiled candidate, ready to launch.
struct Trial {
  size_t candidate = 0;
  std::shared_ptr<const KernelTraits> traits;
  std::unique_ptr<Executable> executable;
};

struct Check {
  /// The fault, or how the output departs from the reference; empty if it passed.
  std::string failure;
  /// Why the output could not be compared with the reference, if so.
  std::string obstacle;
  int64_t interpretedPrograms = 0;
  /// What the launch left in the buffers.
  std::vector<Output> outputs;
};

/// Runs trials on the caller's buffers without leaving a trace: it saves each buffer that a trial
/// may write, and puts it back.
class TestBed {
public:
  TestBed(const Job &job, Device &device) : job(job), device(device) {}
  TestBed(const TestBed &) = delete;
  TestBed &operator=(const TestBed &) = delete;
  /// Restores the buffers as far as the device still allows.
  ~TestBed();

  /// Launches once on the original data, and compares the output with the reference interpreter's,
  /// which gets about `seconds`, or hands it to the job's own check.
  Check check(const Trial &trial, double seconds);

  /// One timed launch. Buffers that the kernel both reads and writes are restored first, so that
  /// every launch does the same work. Throws `KernelFault`.
  double time(const Trial &trial);

  /// The tolerance that applies to a trial's outputs.
  Tolerance getTolerance(const Trial &trial) const;

  void restore();

private:
  struct SavedBuffer {
    uint64_t address = 0;
    std::unique_ptr<HostBuffer> original;
    bool isChanged = false;
  };
  enum class Reset : uint8_t { Inputs, Everything };

  const Call &getCall(const Trial &trial) const { return job.candidates[trial.candidate].call; }
  void save(const Trial &trial);
  void restore(SavedBuffer &buffer);
  void runBetweenHooks(const Trial &trial, Reset reset, llvm::function_ref<void()> action);
  void probeForCrash(const Trial &trial);
  std::vector<Output> readOutputs(const Trial &trial);

  const Job &job;
  Device &device;
  std::vector<SavedBuffer> saved;
};

} // namespace ridge::search
