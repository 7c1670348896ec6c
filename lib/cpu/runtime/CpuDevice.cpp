#include "lib/core/Error.h"
#include "lib/cpu/Backend.h"
#include "lib/cpu/StandIn.h"
#include "lib/cpu/runtime/EntryPoint.h"
#include "lib/cpu/runtime/LinkedObject.h"
#include "lib/cpu/runtime/Traits.h"
#include "lib/runtime/Interrupt.h"
#include "lib/runtime/LaunchChecks.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FormatVariadic.h"

#include <future>

// NOLINTBEGIN(bugprone-suspicious-include)
#include "lib/cpu/runtime/locks.c"
#include "lib/cpu/runtime/pace.c"
#include "lib/cpu/runtime/run_programs.c"
// NOLINTEND(bugprone-suspicious-include)

namespace ridge::cpu {

/// A launch that takes less than this on one thread would end before a second thread had woken up.
static constexpr std::chrono::microseconds kMinSharedWork{10};
/// The clock costs as much as a tiny launch, so such launches only read it now and then.
static constexpr unsigned kLaunchesPerTiming = 16;

namespace {

class CpuExecutable final : public Executable {
public:
  CpuExecutable(const CompiledKernel &kernel, int64_t multiprocessors)
      : object(kernel.code, getEntrySymbol(kernel.entry)),
        entry(reinterpret_cast<ridge_entry *>(object.getAddress())), name(kernel.entry),
        parameters(kernel.parameters), isCooperative(kernel.isCooperative),
        arenaBytes(kernel.scratchBytes), programsMayWait(mayWait(kernel)),
        runLength(getRunLength(kernel)), programsMayContend(mayContend(kernel)),
        threadsMayFormTeams(mayFormTeams(kernel)), fastestAxis(getFastestAxis(kernel)),
        multiprocessors(multiprocessors) {}

  void launch(const Launch &launch) override {
    checkArgumentCount(name, parameters.size(), launch.arguments.size());
    checkCooperativeGrid(isCooperative, launch.grid,
                         std::max<int64_t>(numThreads(), multiprocessors));
    if (llvm::any_of(launch.grid.size, [](int32_t size) { return size <= 0; }))
      return;
    auto [x, y, z] = launch.grid.size;
    ridge_launch running = {entry, launch.arguments.data(), {x, y, z}, &getStopFlag(), fastestAxis};
    int64_t count = launch.grid.numPrograms();
    if (programsMayWait && numThreads() < count && count <= multiprocessors)
      return runOnOwnThreads(running, count);
    if (count == 1)
      return run(running, 0, count);
    if (numThreads() == 1)
      return withUpdates(running, count, 1, [&](int64_t all) { run(running, 0, all); });
    if (programsMayWait && count <= numThreads())
      return runTogether(count, [&](unsigned index) { run(running, index, index + 1); });

    // Even a small launch keeps its teams, so that its sums come in the same order every time.
    if (threadsMayFormTeams)
      count = ridge_form_teams(&running, count, static_cast<int>(numThreads()), getArena());
    llvm::scope_exit disband([&] { free(running.teams); });

    size_t problem = identifyProblem(launch);
    thread_local unsigned launches = 0;
    bool isSmall = problem == smallProblem.load(std::memory_order_relaxed);
    withUpdates(running, count, isSmall ? 1 : numThreads(), [&](int64_t all) {
      if (isSmall && ++launches % kLaunchesPerTiming != 0)
        return run(running, 0, all);
      smallProblem = runAndTime(running, all, isSmall) < kMinSharedWork ? problem : 0;
    });
  }

private:
  /// Gives the threads private copies or parts of a buffer for the time of `work`, if that pays.
  /// `work` gets the number of indices to run.
  void withUpdates(ridge_launch &running, int64_t count, unsigned threads,
                   llvm::function_ref<void(int64_t)> work) const {
    if (!programsMayContend || programsMayWait)
      return work(count);
    char *arena = getArena();
    count = ridge_prepare_updates(&running, count, static_cast<int>(threads), arena);
    llvm::scope_exit finish([&] { ridge_finish_updates(&running, arena); });
    work(count);
  }

  /// A hash of what decides how long a launch takes, data aside.
  size_t identifyProblem(const Launch &launch) const {
    constexpr size_t kMultiplier = 0x9e3779b97f4a7c15;
    size_t hash = launch.grid.numPrograms();
    for (auto [parameter, argument] : llvm::zip(parameters, launch.arguments))
      hash = hash * kMultiplier +
             (parameter.isPointer ? argument.end - argument.begin : argument.bits);
    return hash;
  }

  void runOnOwnThreads(ridge_launch &running, int64_t count) const {
    const StopFlag &stopFlag = getStopFlag();
    std::vector<std::future<void>> programs;
    // If a thread cannot be started, the promise is broken, and no other begins to wait for it.
    std::promise<void> start;
    std::shared_future<void> started = start.get_future();
    for (int64_t index = 0; index < count; ++index)
      programs.push_back(std::async(std::launch::async, [&, started, index] {
        StopScope scope(&stopFlag);
        started.get();
        run(running, index, index + 1);
      }));
    start.set_value();
    for (std::future<void> &program : programs)
      program.get();
  }

  /// Returns how long the launch would have taken on this thread alone.
  std::chrono::nanoseconds runAndTime(ridge_launch &running, int64_t count, bool isAlone) const {
    int64_t ownPrograms = 0;
    std::chrono::nanoseconds ownTime{0};
    auto runOnThread = [&](int64_t begin, int64_t end, unsigned thread) {
      if (thread != 0)
        return run(running, begin, end, thread);
      auto start = std::chrono::steady_clock::now();
      run(running, begin, end);
      ownTime += std::chrono::steady_clock::now() - start;
      ownPrograms += end - begin;
    };
    Sharing sharing{.runs = runLength, .isUnordered = !programsMayWait};
    if (programsMayContend && !running.slots && !running.num_owners)
      sharing.contender = reinterpret_cast<uintptr_t>(entry);
    if (isAlone)
      runOnThread(0, count, 0);
    else
      parallelFor(count, runOnThread, sharing);
    return ownPrograms > 0 ? ownTime * count / ownPrograms : std::chrono::nanoseconds(0);
  }

  char *getArena() const {
    char *arena = ridge_get_arena(arenaBytes);
    if (!arena)
      throw Error(llvm::formatv("cannot allocate {0} bytes of scratch memory", arenaBytes).str());
    return arena;
  }

  void run(ridge_launch &running, int64_t begin, int64_t end, unsigned thread = 0) const {
    bool isFirstToFail =
        ridge_run_programs(&running, begin, end, static_cast<int>(thread), getArena());
    throwIfStopped();
    if (!isFirstToFail)
      return;
    Message fault = decodeFailure(running.failure);
    fault.text += ", in " + describeProgram(std::to_array(running.failed_id));
    throw KernelFault(fault);
  }

  LinkedObject object;
  ridge_entry *entry;
  std::string name;
  std::vector<KernelParameter> parameters;
  bool isCooperative;
  size_t arenaBytes;
  bool programsMayWait;
  RunLength runLength;
  bool programsMayContend;
  bool threadsMayFormTeams;
  int fastestAxis;
  int64_t multiprocessors;
  /// The last problem that was found too small to share.
  std::atomic<size_t> smallProblem = 0;
};

class CpuDevice final : public Device {
public:
  explicit CpuDevice(Target plan, int64_t multiprocessors = 0)
      : plan(plan), multiprocessors(multiprocessors) {}

  std::string name() const override { return plan.str(); }
  Target target() const override { return plan; }
  bool hasMeaningfulTimes() const override { return true; }

  std::unique_ptr<Executable> load(const CompiledKernel &kernel) override {
    if (kernel.target.kind != Target::Kind::Cpu)
      throw Error("a kernel compiled for " + kernel.target.str() + " cannot run on the CPU");
    return std::make_unique<CpuExecutable>(kernel, multiprocessors);
  }

private:
  Target plan;
  /// Of the GPU that it stands in for, if any.
  int64_t multiprocessors;
};

} // namespace

std::unique_ptr<Device> openDevice(Target target) { return std::make_unique<CpuDevice>(target); }

std::unique_ptr<Device> openStandIn(int64_t multiprocessors) {
  return std::make_unique<CpuDevice>(Target::parse("cpu"), multiprocessors);
}

} // namespace ridge::cpu
