#include "lib/emulator/Launch.h"

#include "lib/core/GpuArchitecture.h"
#include "lib/emulator/RecipeArguments.h"
#include "lib/emulator/machine/GlobalAccesses.h"
#include "lib/emulator/machine/Request.h"
#include "lib/runtime/LaunchChecks.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>
#include <future>

namespace ridge::emulator {
namespace {

using Clock = std::chrono::steady_clock;

constexpr uint64_t kMaxThreads = kMaxWarps * kWarpSize;
constexpr Dim3 kMaxGrid = {0x7FFF'FFFF, 65535, 65535}, kMaxBlock = {1024, 1024, 64};
constexpr uint64_t kMaxClusterBlocks = 16;
constexpr auto kPollInterval = std::chrono::milliseconds(20);
/// After a fault, earlier blocks may run this long to find one of their own, so that the report
/// does not depend on timing. They may be spinning on the block that failed, hence the limit.
constexpr auto kGraceAfterFault = std::chrono::seconds(2);

std::atomic<void (*)()> interruptPoll = nullptr;

void checkLimit(const llvm::Twine &resource, uint64_t required, uint64_t limit) {
  if (required > limit)
    throw OutOfResources(resource.str(), required, limit);
}

void checkShape(const Kernel &kernel, const LaunchConfig &config) {
  for (unsigned axis = 0; axis < 3; ++axis) {
    checkLimit("programs along axis " + llvm::Twine(axis), config.grid[axis], kMaxGrid[axis]);
    checkLimit("threads along axis " + llvm::Twine(axis), config.block[axis], kMaxBlock[axis]);
  }
  checkLimit("threads", volumeOf(config.block),
             std::min(kMaxThreads, kernel.syntax->maxThreads.value_or(kMaxThreads)));
  checkLimit("shared memory",
             llvm::SaturatingAdd(kernel.staticSharedBytes, config.dynamicSharedBytes),
             maxSharedBytes(kernel.file->computeCapability));
  if (volumeOf(config.block) == 0)
    throw Error("a block of " + toString(config.block) + " has no threads");
  if (kernel.syntax->requiredBlock.value_or(config.block) != config.block)
    throw Error(llvm::formatv("'{0}' requires a block of {1}, not {2}", kernel.syntax->name,
                              toString(*kernel.syntax->requiredBlock), toString(config.block)));
}

Dim3 chooseCluster(const Kernel &kernel, const LaunchConfig &config) {
  const ptx::Function &entry = *kernel.syntax;
  Dim3 size = config.cluster.value_or(entry.requiredCluster.value_or(Dim3{1, 1, 1}));
  if (entry.requiredCluster.value_or(size) != size)
    throw Error(llvm::formatv("'{0}' requires clusters of {1}, not {2}", entry.name,
                              toString(*entry.requiredCluster), toString(size)));
  if (entry.isExplicitCluster && !config.cluster && !entry.requiredCluster)
    throw Error("'" + entry.name + "' requires a launch that gives the size of its clusters");
  for (auto [blocks, together] : llvm::zip_equal(config.grid, size)) {
    if (together == 0 || blocks % together)
      throw Error(llvm::formatv("a grid of {0} blocks does not divide into clusters of {1}",
                                toString(config.grid), toString(size)));
    checkLimit("blocks in a cluster", together, kMaxClusterBlocks);
  }
  checkLimit("blocks in a cluster", volumeOf(size),
             kernel.file->computeCapability < 90 ? 1 : kMaxClusterBlocks);
  return size;
}

std::vector<std::byte> packParameters(const Kernel &kernel, const LaunchConfig &config) {
  checkArgumentCount(kernel.syntax->name, kernel.parameters.size(), config.arguments.size());
  std::vector<std::byte> packed;
  for (auto [index, parameter, argument] : llvm::enumerate(kernel.parameters, config.arguments)) {
    if (argument.value.size() != parameter.bytes)
      throw Error(llvm::formatv("argument {0} has {1} bytes, but the parameter '{2}' takes {3}",
                                index, argument.value.size(), parameter.name, parameter.bytes));
    packed.resize(parameter.offset);
    llvm::append_range(packed, argument.value);
  }
  return packed;
}

GlobalMemory mapGlobalMemory(const Module &module, const Kernel &kernel,
                             const LaunchConfig &config) {
  std::vector<Span> spans;
  std::vector<std::optional<unsigned>> parameterSpans;
  for (const LaunchArgument &argument : config.arguments) {
    parameterSpans.push_back(argument.span ? std::optional<unsigned>(spans.size()) : std::nullopt);
    if (argument.span)
      spans.push_back(*argument.span);
  }
  llvm::append_range(spans, config.otherSpans);
  llvm::append_range(spans, module.variableSpans());
  return {kernel, std::move(spans), parameterSpans, config.reachesHostMemory};
}

Counters toCounters(const Instruction &instruction, const Tally &tally) {
  Counters counters{.instructions = tally.issues,
                    .threadInstructions = tally.lanes,
                    .flops = tally.lanes * instruction.flopsPerLane + tally.tensorFlops,
                    .globalBytesLoaded = tally.globalBytes[Load],
                    .globalBytesStored = tally.globalBytes[Store],
                    .sectorsLoaded = tally.sectors[Load],
                    .sectorsStored = tally.sectors[Store],
                    .sharedBytesLoaded = tally.sharedBytes[Load],
                    .sharedBytesStored = tally.sharedBytes[Store],
                    .bankConflicts = tally.bankConflicts};
  counters.tensorFlops = instruction.pipe == Pipe::Tensor ? counters.flops : 0;
  counters.instructionsByPipe[llvm::to_underlying(instruction.pipe)] = tally.issues;
  auto width = llvm::to_underlying(instruction.width);
  counters.globalBytesLoadedByWidth[width] = tally.globalBytes[Load];
  counters.globalBytesStoredByWidth[width] = tally.globalBytes[Store];
  return counters;
}

/// Runs the clusters of a grid, starting them in order as a GPU does.
class GridRun {
public:
  explicit GridRun(const LaunchPlan &plan)
      : plan(plan), numClusters(volumeOf(plan.shape.numClusters())) {}

  void run() {
    runTogether(std::min<uint64_t>(numClusters, numThreads()), [&](unsigned) { work(); });
    if (firstFault)
      std::rethrow_exception(firstFault);
  }

  void cancel() { isCancelled = true; }

  Profile profile() const {
    Profile result;
    for (const auto &[place, counters] : lines) {
      result.total += counters;
      result.lines.push_back({place.first.str(), place.second, counters});
    }
    return result;
  }

private:
  void work() {
    Cluster cluster(plan);
    for (uint64_t index = nextCluster++; index < numClusters && !shouldStop(index);
         index = nextCluster++) {
      try {
        cluster.run(pointIn(plan.shape.numClusters(), index), [&] { return shouldStop(index); });
      } catch (...) {
        noteFault(index, std::current_exception());
      }
    }
    for (const Block &block : cluster.blocks)
      collect(block.tallies);
  }

  bool shouldStop(uint64_t index) const {
    uint64_t faulted = firstFaulted;
    return isCancelled || (faulted != kNoCluster && (index > faulted || Clock::now() > deadline));
  }

  void noteFault(uint64_t index, std::exception_ptr fault) {
    std::lock_guard lock(mutex);
    if (index > firstFaulted)
      return;
    if (!firstFault)
      deadline = Clock::now() + kGraceAfterFault;
    firstFault = std::move(fault);
    firstFaulted = index;
  }

  void collect(llvm::ArrayRef<Tally> tallies) {
    std::lock_guard lock(mutex);
    const auto &files = plan.kernel.file->sourceFiles;
    for (auto [instruction, tally] : llvm::zip_equal(plan.kernel.code, tallies)) {
      if (tally.issues == 0)
        continue;
      ptx::DebugLocation origin = instruction.statement->origin;
      Line line;
      if (auto file = files.find(origin.file); file != files.end() && origin.line)
        line = {file->second, origin.line};
      lines[line] += toCounters(instruction, tally);
    }
  }

  using Line = std::pair<llvm::StringRef, unsigned>;
  static constexpr uint64_t kNoCluster = ~uint64_t{0};

  const LaunchPlan &plan;
  uint64_t numClusters;
  std::atomic<uint64_t> nextCluster = 0, firstFaulted = kNoCluster;
  std::atomic<bool> isCancelled = false;
  std::mutex mutex;
  std::exception_ptr firstFault;
  /// Set once, before `firstFaulted` first changes.
  Clock::time_point deadline;
  std::map<Line, Counters> lines;
};

/// The launching thread runs no blocks, so that it polls whichever of them never ends.
void runWhilePolling(GridRun &grid, void (*poll)()) {
  std::future<void> done = std::async(std::launch::async, [&] { grid.run(); });
  try {
    while (done.wait_for(kPollInterval) != std::future_status::ready)
      poll();
  } catch (...) {
    grid.cancel();
    done.wait();
    throw;
  }
  done.get();
}

} // namespace

LaunchArgument LaunchArgument::ofBytes(const void *data, size_t bytes) {
  LaunchArgument argument;
  llvm::append_range(argument.value, llvm::ArrayRef(static_cast<const std::byte *>(data), bytes));
  return argument;
}

LaunchArgument LaunchArgument::ofPointer(Span span) {
  LaunchArgument argument = ofBytes(&span.anchor, sizeof span.anchor);
  argument.span = std::move(span);
  return argument;
}

uint64_t maxSharedBytes(int computeCapability) {
  return GpuArchitecture::findNewestFor(computeCapability).sm.maxSharedBytesPerProgram;
}

void setInterruptPoll(void (*poll)()) { interruptPoll = poll; }

Profile launch(const Module &module, llvm::StringRef entry, const LaunchConfig &given) {
  const Kernel &kernel = module.kernel(entry);
  LaunchConfig config = given;
  llvm::append_range(config.arguments, makeRecipeArguments(kernel, given.arguments));
  checkShape(kernel, config);
  LaunchPlan plan{kernel,
                  {.gridSize = config.grid,
                   .blockSize = config.block,
                   .dynamicSharedBytes = config.dynamicSharedBytes,
                   .clusterSize = chooseCluster(kernel, config)},
                  packParameters(kernel, config),
                  mapGlobalMemory(module, kernel, config),
                  config.checksOrdering,
                  config.checksProgramOrder && ProgramOrder::concerns(kernel),
                  module.variableSpans()};
  std::optional<LaunchMonitor> monitor;
  if (config.checksOrdering && !config.arrays.empty()) {
    plan.accesses = describeGlobalAccesses(kernel);
    Grid size;
    llvm::copy(config.grid, size.size.begin());
    plan.monitor = &monitor.emplace(
        size, config.arrays, llvm::any_of(plan.accesses, std::mem_fn(&GlobalAccess::acquires)),
        [&](uint64_t pc, const std::string &text) { return describe(kernel, pc, text); },
        config.inspection);
  }
  GridRun grid(plan);
  if (void (*poll)() = interruptPoll)
    runWhilePolling(grid, poll);
  else
    grid.run();
  return grid.profile();
}

} // namespace ridge::emulator
