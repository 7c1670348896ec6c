#include "autotune/checking/TestBed.h"

#include "autotune/checking/ChildProcess.h"
#include "autotune/checking/Footprint.h"
#include "autotune/job/Timing.h"
#include "lib/reference/Interpreter.h"
#include "lib/runtime/Inspection.h"

#include <cstring>

namespace ridge::tuner {

/// Once one candidate has passed, the interpreter gets less time for the others.
static constexpr double kLaterCheckShare = 0.25;
static constexpr const char *kWritesElsewhere = "it writes through addresses made from integers";

/// All that a trial or a hook may write, and all that overlaps it.
static std::vector<ByteRange> findRegions(const Job &job, llvm::ArrayRef<const Trial *> trials) {
  std::vector<ByteRange> reachable = job.allocations, written = job.hookArrays;
  llvm::append_range(reachable, job.hookArrays);
  llvm::append_range(written, job.zeroed);
  for (const Trial *trial : trials) {
    for (auto [argument, parameter] : llvm::zip_equal(
             job.candidates[trial->candidate].call.arguments, trial->traits->parameters)) {
      if (parameter.isPointer)
        reachable.push_back(getSpan(argument));
      if (parameter.isWritten)
        written.push_back(getSpan(argument));
    }
  }
  ByteRanges regions = mergeOverlapping(std::move(reachable));
  llvm::erase_if(regions, [&](ByteRange region) {
    return llvm::none_of(written, [&](ByteRange part) { return region.contains(part); });
  });
  return regions;
}

TestBed::TestBed(const Job &job, Device &device, CacheControl caches,
                 std::vector<const Trial *> trials, bool interpretsAll)
    : job(job), device(device), caches(std::move(caches)), trials(std::move(trials)),
      interpretsAll(interpretsAll),
      memory(device, findRegions(job, this->trials), job.zeroed, job.ownsMemory),
      comparesValues(job.tolerance.absolute != HUGE_VAL) {}

//===----------------------------------------------------------------------===//
// Launching
//===----------------------------------------------------------------------===//

Call TestBed::getPrivateCall(const Trial &trial) const {
  Call call = widenToAllocations(job, getCall(trial));
  for (auto [argument, parameter] : llvm::zip_equal(call.arguments, trial.traits->parameters))
    if (parameter.isPointer)
      argument = memory.translate(argument);
  return call;
}

void TestBed::prepare(const Trial &trial) {
  if (prepared.contains(trial.candidate))
    return;
  if (trial.traits->writesElsewhere && !device.usesHostMemory())
    throw Uncontained(std::string(kWritesElsewhere) + ", which no copy can take on this device");
  std::vector<ByteRange> footprint;
  if (job.ownsMemory) {
    // A workload's buffers are no larger than its problem.
    llvm::append_range(footprint, llvm::map_range(getCall(trial).arguments, getSpan));
  } else if (!trial.traits->writesElsewhere) {
    footprint = findFootprint(job, getCall(trial), *trial.traits, memory, device);
  }
  for (ByteRange array : job.hookArrays)
    if (array.size() <= kMaxBytesWholeForHooks)
      footprint.push_back(array);
  memory.hold(std::move(footprint));
  prepared.insert(trial.candidate);
}

void TestBed::runBetweenHooks(const Trial &trial, Reset reset, llvm::function_ref<void()> action) {
  prepare(trial);
  llvm::ArrayRef<Argument> arguments = getCall(trial).arguments;
  if (reset == Reset::Everything)
    memory.reset();
  for (auto [argument, isRead] : llvm::zip_equal(arguments, trial.traits->isRead))
    if (isRead)
      memory.reset(getSpan(argument));
  for (auto [argument, parameter] : llvm::zip_equal(arguments, trial.traits->parameters))
    if (parameter.isWritten)
      memory.markChanged(getSpan(argument));
  for (ByteRange array : job.hookArrays)
    memory.markChanged(array);

  if (job.hooks.beforeLaunch)
    job.hooks.beforeLaunch(trial.candidate, memory);
  try {
    action();
  } catch (const KernelFault &) {
    probeDevice();
    throw;
  }
  if (job.hooks.afterLaunch)
    job.hooks.afterLaunch(trial.candidate, memory);
}

void TestBed::runWithinLimit(llvm::function_ref<void()> launch) {
  Elapsed elapsed;
  if (!watchdog.run(timeLimit, launch))
    throw Overrun(timeLimit);
  lastLaunch = elapsed.seconds();
}

/// Whether a scatter's programs meet depends on its data, which a workload only makes up.
static Launch toLaunch(const Call &call, const KernelTraits &traits, void *stream) {
  static const Inspection kWithoutRaces = {.checksRaces = false};
  return {call.grid, call.arguments, stream, traits.scatters ? &kWithoutRaces : nullptr};
}

/// A fault on a GPU shows only once something waits for the launch.
static void waitFor(Device &device) {
  std::byte nothing = {};
  device.read(reinterpret_cast<uint64_t>(&nothing), &nothing, 0);
}

void TestBed::probeDevice() {
  try {
    waitFor(device);
  } catch (const Error &) {
    hasLostDevice = true;
  }
}

/// It launches on the caller's own addresses, since the child has a copy of all memory. Returns
/// the time of the last launch.
double TestBed::timeInChild(const Trial &trial, int numLaunches) {
  Launch launch = getCall(trial).toLaunch();
  ChildResult result;
  runWithinLimit([&] {
    result = runInChild([&] {
      double seconds = 0;
      for (int i = 0; i < numLaunches; ++i) {
        for (ByteRange range : job.zeroed)
          std::memset(reinterpret_cast<void *>(range.begin), 0, range.size());
        seconds = caches.time(*trial.executable, launch);
      }
      return seconds;
    });
  });
  if (result.seconds)
    return *result.seconds;
  if (result.lacksMemory)
    throw Uncontained(std::string(kWritesElsewhere) +
                      " to memory that cannot be copied, such as a mapped file");
  // A fault in a repeated launch may come from the data that the first has left.
  if (result.fault.text.empty() || numLaunches > 1)
    throw Uncontained(std::string(kWritesElsewhere) + ", and cannot be timed in a child process");
  throw KernelFault(result.fault);
}

double TestBed::time(const Trial &trial) {
  double seconds = 0;
  runBetweenHooks(trial, Reset::Inputs, [&] {
    if (trial.traits->writesElsewhere) {
      // The first launch pays for the child's threads and for its copies of pages.
      seconds = timeInChild(trial, 2);
    } else {
      Call call = getPrivateCall(trial);
      runWithinLimit([&] {
        seconds = caches.time(*trial.executable, toLaunch(call, *trial.traits, job.stream));
      });
    }
  });
  return seconds;
}

double TestBed::timeByJob(const Trial &trial) {
  // The timer would see little but the cost of the child process.
  if (trial.traits->writesElsewhere)
    return time(trial);
  prepare(trial);
  Call call = getPrivateCall(trial);
  return job.hooks.timer([&] {
    runBetweenHooks(trial, Reset::Inputs, [&] {
      runWithinLimit([&] { trial.executable->launch(toLaunch(call, *trial.traits, job.stream)); });
    });
  });
}

//===----------------------------------------------------------------------===//
// Checking
//===----------------------------------------------------------------------===//

/// Their `bytes` are the device's addresses in private memory.
std::vector<Output> TestBed::locateOutputs(const Trial &trial) const {
  std::vector<Output> outputs;
  for (auto [argument, parameter, isRounded] : llvm::zip_equal(
           getCall(trial).arguments, trial.traits->parameters, trial.traits->isRounded)) {
    if (!parameter.isWritten)
      continue;
    ByteRange span = getSpan(argument);
    outputs.push_back(
        {.name = parameter.name,
         .type = parameter.type,
         .bytes = {reinterpret_cast<std::byte *>(memory.translate(argument).begin), span.size()},
         .held = relativeTo(span.begin, memory.getHeld(span)),
         .isRounded = isRounded});
  }
  return outputs;
}

std::vector<Output> TestBed::copyToHost(std::vector<Output> outputs) const {
  for (Output &output : outputs) {
    if (output.storage)
      continue;
    auto copy = std::make_shared<SparseHostBuffer>(output.bytes.size(), output.held);
    for (ByteRange range : output.held)
      device.read(output.getSpan().begin + range.begin, copy->data() + range.begin, range.size());
    output.bytes = {copy->data(), output.bytes.size()};
    output.storage = std::move(copy);
  }
  return outputs;
}

/// Shows `inspect` the outputs in host memory, before a hook can change them.
void TestBed::launchAndInspect(const Trial &trial,
                               llvm::function_ref<void(std::vector<Output>)> inspect) {
  runBetweenHooks(trial, Reset::Everything, [&] {
    Call call = getPrivateCall(trial);
    runWithinLimit([&] { trial.executable->launch(toLaunch(call, *trial.traits, job.stream)); });
    waitFor(device);
    std::vector<Output> outputs = locateOutputs(trial);
    inspect(device.usesHostMemory() ? outputs : copyToHost(outputs));
  });
}

Tolerance TestBed::getTolerance(const Trial &trial) const {
  return {job.tolerance.relative.value_or(trial.traits->relativeTolerance), job.tolerance.absolute};
}

/// A stray access in CPU code would end this process.
static bool mayCrash(const Trial &trial, const Device &device) {
  return device.target().kind == Target::Kind::Cpu && !trial.traits->staysInBuffers;
}

void TestBed::probeInChild(const Trial &trial) {
  auto run = [&](const Call &call) {
    ChildResult result;
    runWithinLimit(
        [&] { result = runInChild([&] { return trial.executable->time(call.toLaunch()); }); });
    return result;
  };
  Message fault = run(getPrivateCall(trial)).fault;
  if (fault.text.empty())
    return;
  if (job.isLaunch && trial.traits->takesWideIntegers) {
    ChildResult plain = run(getCall(trial));
    if (plain.seconds || plain.lacksMemory)
      strays.insert(trial.candidate);
  }
  throw KernelFault(fault);
}

/// An access that leaves an allocation by its end is a mistake. One that jumps may be using the
/// distance to another array, and where the allocation is unknown, it may be using padding.
bool TestBed::mayBeMeant(const Trial &trial, const reference::OutOfBounds &access) const {
  if (!job.isLaunch || device.checksAccesses())
    return false;
  const Argument &pointer = getCall(trial).arguments[access.argument];
  auto findAllocation = [&](ByteRange part) {
    return llvm::find_if(job.allocations, [&](ByteRange whole) { return whole.contains(part); });
  };
  auto own = findAllocation(getSpan(pointer));
  if (own == job.allocations.end())
    return true;
  static constexpr uint64_t kElementBytes = 8;
  uint64_t address = pointer.bits + access.offset;
  if (own->overlaps({address - kElementBytes, address + kElementBytes + 1}))
    return false;
  if (findAllocation({address, address + 1}) != job.allocations.end())
    return true;
  return trial.traits->takesWideIntegers && (!device.usesHostMemory() || isMapped(address));
}

/// Also makes sure, as far as it can, that a launch will stay in private memory.
ReferenceRun TestBed::interpret(const Trial &trial, double seconds) {
  ReferenceRun run;
  runBetweenHooks(trial, Reset::Everything, [&] {
    HostView source{std::bind_front(&Device::read, &device), device.usesHostMemory()};
    run = runReference(*job.kernel, getPrivateCall(trial), *trial.traits, source,
                       locateOutputs(trial), seconds);
    // Only on the CPU is it cheap to find out for certain.
    if (run.isDeadlocked && device.target().kind != Target::Kind::Cpu)
      throw Overrun(HUGE_VAL);
    if (mayCrash(trial, device) && !run.isWholeGrid)
      probeInChild(trial);
  });
  return run;
}

Check TestBed::compareWithJob(const Trial &trial, double seconds) {
  if (!expected) {
    // The reference must see all that any candidate reads, or it might agree with one that skips.
    for (const Trial *other : trials)
      prepare(*other);
    runBetweenHooks(trial, Reset::Everything, [&] {
      job.hooks.reference(trial.candidate, memory);
      expected = copyToHost(locateOutputs(trial));
    });
  }
  if (!trial.traits->staysInBuffers)
    interpret(trial, seconds);
  std::string difference;
  launchAndInspect(trial, [&](const std::vector<Output> &outputs) {
    difference = findDifference(outputs, *expected, ComparedParts::All, getTolerance(trial));
  });
  if (!difference.empty())
    return {Error("differs from the given reference: " + difference)};
  return {.isConfirmed = true};
}

Check TestBed::compareWithInterpreter(const Trial &trial, double seconds) {
  if (expected && !interpretsAll && trial.traits->staysInBuffers) {
    bool agrees = false;
    launchAndInspect(trial, [&](const std::vector<Output> &outputs) {
      agrees = findDifference(outputs, *expected, ComparedParts::All, getTolerance(trial)).empty();
    });
    if (agrees)
      return {.isConfirmed = true};
  }

  // It would take as long to give up again. On a CPU, the launch itself shows a deadlock.
  if (!gridObstacle.empty() && !expected && !interpretsAll && trial.traits->staysInBuffers &&
      device.target().kind == Target::Kind::Cpu) {
    launchAndInspect(trial, [](const std::vector<Output> &) {});
    return {.obstacle = gridObstacle};
  }

  ReferenceRun interpreted = interpret(trial, seconds);
  if (trial.traits->programsInteract && !interpreted.isDeadlocked)
    gridObstacle = interpreted.obstacle;
  bool hasOneResult = trial.traits->hasOneResult && !interpreted.mayRace;
  Check check{.obstacle = hasOneResult ? interpreted.obstacle : "",
              .interpretedPrograms = interpreted.numPrograms};
  launchAndInspect(trial, [&](std::vector<Output> outputs) {
    if (!comparesValues || !interpreted.obstacle.empty())
      return;
    for (auto [output, sample] : llvm::zip_equal(outputs, interpreted.outputs)) {
      output.partialSumSize = sample.partialSumSize;
      output.written = sample.written;
    }
    std::string difference = findDifference(
        outputs, interpreted.outputs,
        interpreted.isWholeGrid ? ComparedParts::All : ComparedParts::Written, getTolerance(trial));
    check.isConfirmed = difference.empty();
    check.differsFromInterpreter = !check.isConfirmed && hasOneResult;
    if (check.differsFromInterpreter)
      check.failure = Error("differs from the reference interpreter: " + difference);
    if (check.isConfirmed && !expected && trials.size() > 1)
      expected = copyToHost(std::move(outputs));
  });
  return check;
}

Check TestBed::check(const Trial &trial, double interpreterSeconds) {
  if (quickestLaunch < HUGE_VAL)
    interpreterSeconds *= kLaterCheckShare;
  Check check;
  try {
    prepare(trial);
    if (trial.traits->writesElsewhere) {
      runBetweenHooks(trial, Reset::Everything, [&] { timeInChild(trial, 1); });
      check.obstacle = kWritesElsewhere;
    } else {
      check = job.hooks.reference ? compareWithJob(trial, interpreterSeconds)
                                  : compareWithInterpreter(trial, interpreterSeconds);
    }
  } catch (const reference::OutOfBounds &access) {
    if (mayBeMeant(trial, access))
      strays.insert(trial.candidate);
    check.failure = access;
  } catch (const KernelFault &fault) {
    check.failure = fault;
  }
  if (!check.failure)
    quickestLaunch = std::min(quickestLaunch, lastLaunch);
  return check;
}

} // namespace ridge::tuner
