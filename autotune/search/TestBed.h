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
  bool differsFromInterpreter = false;
  /// Why the output could not be compared with the reference, if so.
  std::string obstacle;
  int64_t interpretedPrograms = 0;
  /// What the launch left in the buffers.
  std::vector<Output> outputs;
};

/// Runs trials on the caller's buffers without leaving a trace: it saves each buffer that a trial
/// may write, and puts it back. A trial that may write elsewhere runs in a child process.
class TestBed {
public:
  /// With `blanksOutputs`, a check starts with `kBlankByte` in each buffer that is only written, so
  /// that a result from an earlier launch cannot stand in for what a trial skips. A buffer that
  /// holds one value throughout stays, since the caller has set it for the kernel to rely on.
  TestBed(const Job &job, Device &device, bool blanksOutputs)
      : job(job), device(device), blanksOutputs(blanksOutputs) {}
  TestBed(const TestBed &) = delete;
  TestBed &operator=(const TestBed &) = delete;
  /// Restores the buffers as far as the device still allows.
  ~TestBed();

  static bool canUndo(const KernelTraits &traits, const Device &device) {
    return !traits.writesElsewhere || device.usesHostMemory();
  }

  /// Launches once on the original data, and gives the output to the job's own check, or else
  /// compares it with the reference interpreter's, if that is given any time.
  Check check(const Trial &trial, std::optional<double> interpreterSeconds);

  /// One timed launch. Buffers that the kernel both reads and writes are restored first, so that
  /// every launch does the same work. Throws `KernelFault`.
  double time(const Trial &trial);

  /// The tolerance that applies to a trial's outputs.
  Tolerance getTolerance(const Trial &trial) const;

  /// Whether a fault has left the device unusable, as on a GPU. Nothing is restored after that.
  bool isDeviceLost() const { return hasLostDevice; }

  void restore();

private:
  struct SavedBuffer {
    uint64_t address = 0;
    std::unique_ptr<HostBuffer> original;
    bool shouldBlank = false;
    bool isChanged = false;
  };
  enum class Reset : uint8_t { Inputs, Everything };

  const Call &getCall(const Trial &trial) const { return job.candidates[trial.candidate].call; }
  void save(const Trial &trial);
  void restore(SavedBuffer &buffer);
  void blank(const SavedBuffer &buffer);
  void runBetweenHooks(const Trial &trial, Reset reset, llvm::function_ref<void()> action);
  double timeInChild(const Trial &trial);
  void launchAndCompare(const Trial &trial, const ReferenceRun &interpreted, Check &check);
  std::shared_ptr<HostBuffer> getScratch(size_t bytes);
  std::vector<Output> readOutputs(const Trial &trial);
  void probeDevice();

  const Job &job;
  Device &device;
  bool blanksOutputs;
  std::vector<SavedBuffer> saved;
  /// The copies of outputs, which are used again once nothing else holds them.
  std::vector<std::shared_ptr<HostBuffer>> scratch;
  /// What the job's own reference gives.
  std::optional<std::vector<Output>> expected;
  bool hasLostDevice = false;
};

} // namespace ridge::search
