#include "autotune/search/TestBed.h"

#include "autotune/search/ChildProcess.h"

#include <cstring>

namespace ridge::search {

TestBed::~TestBed() {
  try {
    restore();
  } catch (const Error &) {
    // Only reached while another error, the cause of this one, is on its way out.
  }
}

void TestBed::restore(SavedBuffer &buffer) {
  if (std::exchange(buffer.isChanged, false) && !hasLostDevice)
    device.write(buffer.address, buffer.original->data(), buffer.original->size());
}

void TestBed::restore() {
  for (SavedBuffer &buffer : saved)
    restore(buffer);
}

void TestBed::save(const Trial &trial) {
  for (auto [argument, parameter] :
       llvm::zip_equal(getCall(trial).arguments, trial.traits->parameters)) {
    size_t bytes = argument.end - argument.begin;
    if (!parameter.isWritten || llvm::any_of(saved, [&](const SavedBuffer &buffer) {
          return buffer.address == argument.begin && buffer.original->size() == bytes;
        }))
      continue;
    // It may overlap one that is already changed.
    restore();
    auto original = std::make_unique<HostBuffer>(bytes);
    device.read(argument.begin, original->data(), bytes);
    size_t width = byteWidth(parameter.type);
    bool shouldBlank = blanksOutputs && bytes > width &&
                       std::memcmp(original->data(), original->data() + width, bytes - width) != 0;
    saved.push_back({argument.begin, std::move(original), shouldBlank});
  }
}

void TestBed::blank(const SavedBuffer &buffer) {
  static constexpr size_t kChunkBytes = 1 << 20;
  size_t size = buffer.original->size();
  std::vector<std::byte> chunk(std::min(size, kChunkBytes), kBlankByte);
  for (size_t at = 0; at < size; at += chunk.size())
    device.write(buffer.address + at, chunk.data(), std::min(chunk.size(), size - at));
}

void TestBed::runBetweenHooks(const Trial &trial, Reset reset, llvm::function_ref<void()> action) {
  save(trial);
  for (SavedBuffer &buffer : saved) {
    bool isInput = false;
    for (auto [argument, isRead] : llvm::zip_equal(getCall(trial).arguments, trial.traits->isRead))
      isInput |= isRead && argument.begin < buffer.address + buffer.original->size() &&
                 buffer.address < argument.end;
    if (!isInput && reset == Reset::Everything && buffer.shouldBlank)
      blank(buffer);
    else if (isInput || reset == Reset::Everything)
      restore(buffer);
    buffer.isChanged = true;
  }
  if (job.hooks.beforeLaunch)
    job.hooks.beforeLaunch(trial.candidate);
  action();
  if (job.hooks.afterLaunch)
    job.hooks.afterLaunch(trial.candidate);
}

void TestBed::probeDevice() {
  try {
    std::byte nothing = {};
    device.read(reinterpret_cast<uint64_t>(&nothing), &nothing, 0);
  } catch (const Error &) {
    hasLostDevice = true;
  }
}

std::shared_ptr<HostBuffer> TestBed::getScratch(size_t bytes) {
  for (const std::shared_ptr<HostBuffer> &buffer : scratch)
    if (buffer.use_count() == 1 && buffer->size() == bytes)
      return buffer;
  return scratch.emplace_back(std::make_shared<HostBuffer>(bytes));
}

std::vector<Output> TestBed::readOutputs(const Trial &trial) {
  std::vector<Output> outputs;
  for (auto [argument, parameter, isRounded] : llvm::zip_equal(
           getCall(trial).arguments, trial.traits->parameters, trial.traits->isRounded)) {
    if (!parameter.isWritten)
      continue;
    std::shared_ptr<HostBuffer> copy = getScratch(argument.end - argument.begin);
    device.read(argument.begin, copy->data(), copy->size());
    outputs.push_back({parameter.name, parameter.type, copy, {copy->data(), copy->size()}});
    outputs.back().isRounded = isRounded;
  }
  return outputs;
}

Tolerance TestBed::getTolerance(const Trial &trial) const {
  return {job.tolerance.relative.value_or(trial.traits->relativeTolerance), job.tolerance.absolute};
}

void TestBed::launchAndCompare(const Trial &trial, const ReferenceRun &interpreted, Check &check) {
  if (job.hooks.reference && !expected) {
    runBetweenHooks(trial, Reset::Everything, [&] {
      job.hooks.reference(trial.candidate);
      expected = readOutputs(trial);
    });
  }
  runBetweenHooks(trial, Reset::Everything, [&] {
    trial.executable->launch(getCall(trial).toLaunch(job.stream));
    check.outputs = readOutputs(trial);
    if (job.hooks.checkOutput)
      check.failure = job.hooks.checkOutput(trial.candidate);
  });

  for (auto [output, sample] : llvm::zip(check.outputs, interpreted.outputs))
    output.partialSumSize = sample.partialSumSize;
  auto compare = [&](llvm::ArrayRef<Output> outputs, Extent extent, const std::string &source) {
    std::string difference = findDifference(check.outputs, outputs, extent, getTolerance(trial));
    if (!difference.empty())
      check.failure = "differs from " + source + ": " + difference;
    return !difference.empty();
  };
  if (expected) {
    compare(*expected, Extent::Everything, "the given reference");
  } else if (interpreted.numPrograms > 0 && interpreted.obstacle.empty()) {
    check.differsFromInterpreter = compare(
        interpreted.outputs, interpreted.isWholeGrid ? Extent::Everything : Extent::WrittenParts,
        "the reference interpreter");
    for (auto [output, sample] : llvm::zip_equal(check.outputs, interpreted.outputs))
      output.written = sample.written;
  }
}

Check TestBed::check(const Trial &trial, std::optional<double> interpreterSeconds) {
  const Call &call = getCall(trial);
  try {
    if (trial.traits->writesElsewhere) {
      time(trial);
      return {.obstacle = "it writes through addresses made from integers"};
    }

    ReferenceRun interpreted;
    bool interprets = interpreterSeconds && !job.hooks.hasOwnCheck();
    bool mayCrash = device.target().kind == Target::Kind::Cpu && !trial.traits->staysInBuffers;
    if (interprets || mayCrash) {
      runBetweenHooks(trial, Reset::Everything, [&] {
        if (interprets)
          interpreted = runReference(*job.kernel, call, *trial.traits, device, *interpreterSeconds);
        // A stray access in CPU code would end this process. The buffers are reset afterwards,
        // since a child's writes to shared mappings stay.
        if (mayCrash && !interpreted.isWholeGrid)
          runInChild([&] { return trial.executable->time(call.toLaunch()); });
      });
    }
    Check check{.obstacle = interpreted.obstacle, .interpretedPrograms = interpreted.numPrograms};
    launchAndCompare(trial, interpreted, check);
    return check;
  } catch (const KernelFault &fault) {
    probeDevice();
    return {fault.what()};
  }
}

double TestBed::timeInChild(const Trial &trial) {
  Launch launch = getCall(trial).toLaunch();
  std::optional<double> seconds = runInChild([&] {
    // The first launch pays for the child's threads and for its copies of pages.
    trial.executable->launch(launch);
    return trial.executable->time(launch);
  });
  if (!seconds)
    throw Error("cannot run the kernel in a child process, which its writes through addresses "
                "made from integers call for");
  return *seconds;
}

double TestBed::time(const Trial &trial) {
  double seconds = 0;
  try {
    runBetweenHooks(trial, Reset::Inputs, [&] {
      seconds = trial.traits->writesElsewhere
                    ? timeInChild(trial)
                    : trial.executable->time(getCall(trial).toLaunch(job.stream));
    });
  } catch (const KernelFault &) {
    probeDevice();
    throw;
  }
  return seconds;
}

} // namespace ridge::search
