// The search, on a device that runs the reference interpreter and reports scripted times.

#include "autotune/search/Tuner.h"
#include "autotune/checking/PrivateMemory.h"
#include "autotune/device/GpuQuery.h"
#include "autotune/search/Shortlist.h"
#include "autotune/search/StoreSession.h"
#include "autotune/search/Surrogate.h"
#include "autotune/store/Store.h"
#include "autotune/workloads/Problem.h"
#include "lib/frontend/syntax/Literals.h"
#include "lib/reference/ReferenceDevice.h"
#include "test/unit/search/Helpers.h"

#include <fstream>

namespace ridge::tuner {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kSize = 4096;

/// Scripts tell candidates apart by their block, which the grid gives away.
int getBlock(const Launch &launch) { return kSize / launch.grid.size[0]; }

/// The kernel's `out`, as a trial has it.
float *getOut(const Launch &launch) { return reinterpret_cast<float *>(launch.arguments[0].bits); }

class ScriptedDevice final : public Device {
public:
  std::string name() const override { return "scripted"; }
  Target target() const override { return interpreter->target(); }
  bool hasMeaningfulTimes() const override { return true; }

  std::unique_ptr<Executable> load(const CompiledKernel &kernel) override {
    ++numLoads;
    return std::make_unique<Scripted>(*this, interpreter->load(kernel));
  }

  void read(uint64_t address, void *destination, size_t bytes) override {
    if (isLost)
      throw Error("the device is lost");
    Device::read(address, destination, bytes);
  }
  void write(uint64_t address, const void *source, size_t bytes) override {
    EXPECT_FALSE(isLost);
    Device::write(address, source, bytes);
  }
  bool usesHostMemory() const override { return !isRemote; }

  bool isLost = false, isRemote = false;
  std::function<double(int block)> seconds = [](int block) { return 1 + std::abs(block - 256); };
  std::function<void(const Launch &)> sabotage = [](const Launch &) {};
  int numLoads = 0;
  std::set<int> timedBlocks;

private:
  struct Scripted final : Executable {
    Scripted(ScriptedDevice &device, std::unique_ptr<Executable> inner)
        : device(device), inner(std::move(inner)) {}

    void launch(const Launch &launch) override {
      inner->launch(launch);
      device.sabotage(launch);
    }

    double time(const Launch &launch) override {
      this->launch(launch);
      device.timedBlocks.insert(getBlock(launch));
      return device.seconds(getBlock(launch));
    }

    ScriptedDevice &device;
    std::unique_ptr<Executable> inner;
  };

  std::unique_ptr<Device> interpreter = reference::openDevice();
};

class Tuner : public WithEmptyCache {
protected:
  Tuner() { std::iota(x.begin(), x.end(), 1.0f); }

  static autotune::DeviceDescription makeDescription() {
    autotune::DeviceDescription cpu{.name = "scripted", .units = 1, .clockHz = 1e9};
    cpu.memory = {
        {"l1", 32e3, 1e11, 1e11, true}, {"l2", 1e6, 5e10, 5e10, true}, {"dram", 0, 1e10, 1e10}};
    for (autotune::Pipe pipe : autotune::kAllPipes)
      cpu.peak[pipe] = isTensor(pipe) ? 0 : 1e10;
    return cpu;
  }

  /// A job on `x` and `out` for a kernel whose `body` may use `i`, its block's positions.
  Job makeJob(llvm::StringRef body, llvm::ArrayRef<int64_t> blocks = {64, 128, 256, 512}) {
    std::string source = "import triton\nimport triton.language as tl\n@triton.jit\n"
                         "def kernel(out, x, BLOCK: tl.constexpr):\n"
                         "    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)\n    " +
                         body.str() + "\n";
    Job job{frontend::parseKernelFile(source, "kernel.py").front()};
    auto pass = [](std::vector<float> &data) {
      return Argument::ofBuffer(reinterpret_cast<uint64_t>(data.data()), data.size() * 4);
    };
    for (int64_t block : blocks)
      job.candidates.push_back({{{"BLOCK", {block}}},
                                {parseSignature("*fp32,*fp32," + std::to_string(block)),
                                 {pass(out), pass(x)},
                                 {{static_cast<int32_t>(kSize / block), 1, 1}}}});
    return job;
  }

  Tuning run(const Job &job, const TuningOptions &options = {}) {
    return tune(job, &device, description, options);
  }

  static const Outcome &find(const Tuning &tuning, int64_t block) {
    return *llvm::find_if(tuning.outcomes, [&](const Outcome &outcome) {
      return *outcome.config.find("BLOCK") == Constant{block};
    });
  }

  static std::string winnerOf(const Tuning &tuning) {
    return tuning.best ? tuning.outcomes[*tuning.best].config.str()
                       : tuning.describeFailure().what();
  }

  static constexpr char kCopy[] = "tl.store(out + i, tl.load(x + i))";
  ScriptedDevice device;
  autotune::DeviceDescription description = makeDescription();
  std::vector<float> x = std::vector<float>(kSize), out = std::vector<float>(kSize, -1);
};

TEST_F(Tuner, PicksTheFastestAndMarksTies) {
  device.seconds = [](int block) { return block == 256 ? 0.1 : block == 64 ? 0.1005 : 0.2; };
  Tuning tuning = run(makeJob(kCopy));
  EXPECT_EQ(winnerOf(tuning), "BLOCK=256");
  EXPECT_EQ(tuning.count(Status::Timed), 4u);
  EXPECT_TRUE(find(tuning, 64).isTied);
  EXPECT_FALSE(find(tuning, 128).isTied);
  EXPECT_TRUE(find(tuning, 128).isChecked);
  EXPECT_THAT(tuning.warnings, IsEmpty());
}

TEST_F(Tuner, TimesOnlyTheBestEstimatesWithinTheBudget) {
  Tuning tuning = run(makeJob(kCopy), {.budget = 2});
  EXPECT_EQ(device.timedBlocks.size(), 2u);
  EXPECT_EQ(tuning.outcomes[1].status, Status::Timed);
  EXPECT_EQ(tuning.outcomes[2].cut, Cut::Heuristic);
  EXPECT_EQ(getDefaultBudget(144), 10u);
}

TEST_F(Tuner, AGuidedSearchReplaysFromTheStore) {
  Job job = makeJob(kCopy, {16, 32, 64, 128, 256, 512, 1024, 2048, 4096});
  std::string winner = winnerOf(run(job));
  EXPECT_THAT(device.timedBlocks.size(), testing::AnyOf(5u, 6u));
  device.numLoads = 0;
  EXPECT_EQ(winnerOf(run(job)), winner);
  EXPECT_EQ(device.numLoads, 0);
}

TEST_F(Tuner, ANearbyProblemStartsFromStoredTimingsAndStopsEarly) {
  Job job = makeJob(kCopy, {16, 32, 64, 128, 256, 512, 1024, 2048, 4096});
  // The estimates favour long blocks.
  device.seconds = [](int block) { return 0.01 * (1 + 0.2 * std::abs(std::log2(block / 64.0))); };
  auto runAt = [&](int64_t size, const TuningOptions &options = {}) {
    job.problem = {{"n", {size}}};
    device.timedBlocks.clear();
    return run(job, options);
  };
  EXPECT_EQ(winnerOf(runAt(1000, {.exhaustive = true})), "BLOCK=64");
  Tuning second = runAt(1200);
  EXPECT_EQ(winnerOf(second), "BLOCK=64");
  EXPECT_EQ(device.timedBlocks.size(), 2u);
  EXPECT_THAT(find(second, 4096).reason, HasSubstr("unlikely to win"));

  // What is stored later does not reopen it, and a distant problem learns nothing from either.
  device.seconds = [](int block) { return 1.0 / block; };
  runAt(1201, {.exhaustive = true});
  EXPECT_EQ(winnerOf(runAt(1200)), "BLOCK=64");
  EXPECT_THAT(device.timedBlocks, IsEmpty());
  runAt(1000000);
  EXPECT_GE(device.timedBlocks.size(), 5u);
}

TEST_F(Tuner, SkipsWhatItsBoundRulesOutUnlessExhaustive) {
  // With slow arithmetic, the bound follows the number of dots, which the block sets.
  description.peak[autotune::Pipe::F32] = 1e6;
  Job job = makeJob("a = tl.load(x + tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :])\n"
                    "    tl.store(out + i, tl.sum(tl.dot(a, a)))",
                    {64, 2048});
  Tuning predicted = tune(job, nullptr, description);
  device.seconds = [&](int block) { return 1.5 * find(predicted, block).prediction->bound; };
  EXPECT_EQ(find(run(job), 64).cut, Cut::Proven);
  EXPECT_THAT(device.timedBlocks, testing::ElementsAre(2048));
  EXPECT_EQ(run(job, {.exhaustive = true}).count(Status::Timed), 2u);
}

TEST_F(Tuner, StopsTrustingBoundsThatATimeBeats) {
  device.seconds = [](int) { return 1e-15; };
  Tuning tuning = run(makeJob(kCopy));
  EXPECT_EQ(tuning.count(Status::Timed), 4u);
  EXPECT_THAT(tuning.warnings, Contains(HasSubstr("beat its bound")));
}

TEST_F(Tuner, AKnobThatMeansNothingIsNotTimedTwice) {
  Job job = makeJob(kCopy, {256, 256});
  job.candidates[1].call.options.numWarps = 8;
  EXPECT_EQ(run(job).outcomes[1].status, Status::Duplicate);
  EXPECT_EQ(device.numLoads, 1);
}

TEST_F(Tuner, EveryTrialOfAnInPlaceKernelSeesTheOriginalData) {
  device.sabotage = [&](const Launch &launch) {
    EXPECT_EQ(getOut(launch)[5], 5);
    EXPECT_EQ(out[5], -1);
  };
  EXPECT_EQ(run(makeJob("tl.atomic_add(out + i, tl.load(x + i))")).count(Status::Timed), 4u);
  EXPECT_THAT(out, Each(-1));
}

TEST_F(Tuner, ResetsABufferThatIsWrittenUnderAnotherName) {
  Job job = makeJob("tl.store(out + i, tl.load(x + i) * 2)");
  for (Candidate &candidate : job.candidates)
    candidate.call.arguments[1] = candidate.call.arguments[0];
  device.sabotage = [](const Launch &launch) { EXPECT_EQ(getOut(launch)[5], -2); };
  EXPECT_EQ(run(job).count(Status::Timed), 4u);
  EXPECT_THAT(out, Each(-1));
}

TEST_F(Tuner, LeavesNothingBehindWhenAHookThrows) {
  Job job = makeJob(kCopy);
  job.hooks.afterLaunch = [&](size_t, const PrivateMemory &memory) {
    if (*reinterpret_cast<float *>(memory.translate(job.candidates[0].call.arguments[0]).bits) !=
        -1)
      throw std::logic_error("from the hook");
  };
  EXPECT_THROW(run(job), std::logic_error);
  EXPECT_THAT(out, Each(-1));
}

TEST_F(Tuner, AMiscompiledCandidateNeverWins) {
  device.sabotage = [&](const Launch &launch) { getOut(launch)[7] += getBlock(launch) == 256; };
  Tuning tuning = run(makeJob(kCopy), {.checkSeconds = 100});
  EXPECT_EQ(winnerOf(tuning), "BLOCK=128");
  EXPECT_EQ(find(tuning, 256).reason, "differs from the reference interpreter: out[7] is 9 instead "
                                      "of 8 (1 of 4096 elements differ)");
}

TEST_F(Tuner, AnAtomicSumThatCancelsIsJudgedByItsPartialSums) {
  for (int i = 0; i < kSize / 2; ++i)
    x[kSize - 1 - i] = -(x[i] = std::sin(i) + 0.1f);
  auto countTimed = [&](float error) {
    device.sabotage = [&](const Launch &launch) {
      getOut(launch)[0] += (getBlock(launch) == 128) * error;
    };
    Job job = makeJob("tl.atomic_add(out, tl.sum(tl.load(x + i)))");
    return run(job, {.useCache = false, .checkSeconds = 100}).count(Status::Timed);
  };
  std::ranges::fill(out, 0);
  EXPECT_EQ(countTimed(1e-5f), 4u);
  EXPECT_EQ(countTimed(0.5f), 3u);
}

TEST_F(Tuner, AGridThatAloneIsEmptyNeverWins) {
  out = x;
  Job job = makeJob(kCopy);
  job.candidates[2].call.grid.size[0] = 0;
  Tuning tuning = run(job);
  EXPECT_EQ(winnerOf(tuning), "BLOCK=128");
  EXPECT_EQ(find(tuning, 256).status, Status::Invalid);
}

TEST_F(Tuner, RoundedIntegersMayDifferByOneInAFewPlaces) {
  // The device adds `error` to the first `count` results of one block size.
  auto countTimed = [&](const std::string &value, int count, int32_t error) {
    device.sabotage = [&](const Launch &launch) {
      auto *results = reinterpret_cast<int32_t *>(launch.arguments[0].bits);
      for (int i = 0; i < count && getBlock(launch) == 256; ++i)
        results[i] += error;
    };
    Job job = makeJob("tl.store(out + i, " + value + ")");
    for (Candidate &candidate : job.candidates)
      candidate.call.signature[0].type = ElementType::I32;
    return run(job, {.useCache = false, .checkSeconds = 100}).count(Status::Timed);
  };
  std::string rounded = "(tl.load(x + i) / 64).to(tl.int32)";
  EXPECT_EQ(countTimed(rounded, 8, 1), 4u);
  EXPECT_EQ(countTimed(rounded, kSize / 2, 1), 3u);
  EXPECT_EQ(countTimed(rounded, 1, 2), 3u);
  EXPECT_EQ(countTimed("i", 1, 1), 3u);
}

TEST_F(Tuner, GivesUpOnceManyDifferFromTheInterpreterAndNonePasses) {
  device.sabotage = [](const Launch &launch) { getOut(launch)[7] += 1; };
  Tuning tuning = run(makeJob(kCopy, {4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096}),
                      {.budget = 2, .checkSeconds = 100});
  EXPECT_FALSE(tuning.best);
  EXPECT_EQ(tuning.count(Status::Wrong), 8u);
}

TEST_F(Tuner, AFailingCandidateDoesNotLoseTheRun) {
  Tuning tuning = run(makeJob("tl.static_assert(BLOCK != 128)\n"
                              "    tl.store(out + i + (BLOCK == 256), tl.load(x + i))"));
  EXPECT_EQ(winnerOf(tuning), "BLOCK=64");
  EXPECT_EQ(find(tuning, 128).status, Status::Invalid);
  EXPECT_EQ(find(tuning, 256).status, Status::Wrong);
  EXPECT_THAT(find(tuning, 256).reason, HasSubstr("kernel.py:7:"));
}

TEST_F(Tuner, AFaultThatCostsTheDeviceKeepsTheResultsAndIsNotRepeated) {
  for (bool whileTiming : {false, true}) {
    Store().clear();
    Job job = makeJob(kCopy);
    int third = *tune(job, nullptr, description).outcomes[2].config.find("BLOCK")->getIf<int64_t>();
    int launches = 0;
    device.sabotage = [&](const Launch &launch) {
      EXPECT_FALSE(device.isLost);
      device.isLost = getBlock(launch) == third && ++launches > whileTiming;
      if (device.isLost)
        throw KernelFault("illegal address");
    };
    Tuning cutShort = run(job);
    EXPECT_EQ(cutShort.count(Status::Timed), 2u);
    EXPECT_THAT(cutShort.warnings, Contains(HasSubstr("run it again")));

    device.isLost = false;
    Tuning resumed = run(job);
    EXPECT_EQ(resumed.count(Status::Timed), 3u);
    EXPECT_EQ(find(resumed, third).reason, "illegal address");
    EXPECT_THAT(resumed.warnings, IsEmpty());
  }
}

TEST_F(Tuner, ResumingEndsWhereEveryCandidateFaults) {
  device.sabotage = [&](const Launch &) {
    device.isLost = true;
    throw KernelFault("illegal address");
  };
  auto countSearches = [&](const Job &job) {
    int count = 0;
    do
      device.isLost = false;
    while (++count < 100 && run(job).canResume);
    return count;
  };
  EXPECT_EQ(countSearches(makeJob(kCopy)), 4);
  EXPECT_EQ(countSearches(makeJob(kCopy)), 1);
  Store().clear();
  EXPECT_EQ(countSearches(makeJob(kCopy, {4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048})), 8);
}

TEST_F(Tuner, AStoredFailureIsNotCompiledAgain) {
  Job job = makeJob("tl.store(out + i + (BLOCK == 256), tl.load(x + i))");
  std::string reason = find(run(job), 256).reason;
  device.numLoads = 0;
  Tuning warm = run(job);
  EXPECT_EQ(device.numLoads, 0);
  EXPECT_EQ(find(warm, 256).status, Status::Wrong);
  EXPECT_EQ(find(warm, 256).reason, reason);
}

TEST_F(Tuner, AFailureOfAllIsPutDownToTheData) {
  Job job = makeJob("tl.store(out + i + tl.load(x).to(tl.int32), 1.0)");
  EXPECT_EQ(run(job).count(Status::Wrong), 4u);
  x[0] = 0;
  EXPECT_EQ(run(job).count(Status::Timed), 4u);
}

TEST_F(Tuner, WritesThroughATableOfAddressesLeaveNoTrace) {
  Job job = makeJob("p = tl.load(x.to(tl.pointer_type(tl.int64))).to(out.dtype) + i\n"
                    "    tl.store(p, tl.load(p) + 1)");
  std::vector<float> elsewhere(kSize, 3);
  float *address = elsewhere.data();
  std::memcpy(x.data(), static_cast<const void *>(&address), sizeof address);
  EXPECT_EQ(winnerOf(run(job)), "BLOCK=256");
  EXPECT_THAT(elsewhere, Each(3));

  device.isRemote = true;
  Tuning predicted = run(job, {.useCache = false});
  EXPECT_FALSE(predicted.isMeasured);
  EXPECT_THAT(predicted.warnings, Contains(HasSubstr("cannot be tried safely")));
}

TEST_F(Tuner, TheJobsOwnReferenceDecidesWhichResultIsRight) {
  Job job = makeJob("tl.store(out + i, tl.load(x + i) * (2 if BLOCK == 64 else 1))");
  job.hooks.reference = [&](size_t, const PrivateMemory &memory) {
    uint64_t address = memory.translate(job.candidates[0].call.arguments[0]).bits;
    llvm::transform(x, reinterpret_cast<float *>(address), [](float value) { return 2 * value; });
  };
  Tuning tuning = run(job);
  EXPECT_EQ(winnerOf(tuning), "BLOCK=64");
  EXPECT_THAT(find(tuning, 256).reason, HasSubstr("given reference: out[0] is 1 instead of 2"));
  EXPECT_THAT(out, Each(-1));
}

TEST_F(Tuner, PaysBackOnceTheLeadHasCoveredTheSearch) {
  device.seconds = [](int block) { return block == 256 ? 0.010 : 0.014; };
  Tuning tuning = run(makeJob(kCopy));
  tuning.elapsedSeconds = 1.001;
  EXPECT_EQ(tuning.paybackLaunches(), 251);
  device.seconds = [](int) { return 0.010; };
  EXPECT_FALSE(run(makeJob(kCopy), {.useCache = false}).paybackLaunches());
}

TEST_F(Tuner, AnotherDriverStartsAfresh) {
  cuda::DeviceProperties gpu{.name = "NVIDIA A100", .computeCapability = 80, .numSms = 108};
  auto getKey = [&](int driverVersion) {
    gpu.driverVersion = driverVersion;
    Job job = makeJob(kCopy);
    Tuning tuning;
    return StoreSession(job, autotune::describeGpu(gpu), tuning, StoreSession::Mode::ReadWrite,
                        nullptr)
        .find(rank(job, description, /*hasColdCaches=*/false).front())
        .key;
  };
  EXPECT_EQ(getKey(12080), getKey(12080));
  EXPECT_NE(getKey(12080), getKey(13000));
}

TEST_F(Tuner, AnEmptyGridRunsAndRecordsNothing) {
  Job job = makeJob(kCopy);
  for (Candidate &candidate : job.candidates)
    candidate.call.grid.size[0] = 0;
  EXPECT_TRUE(run(job).best);
  EXPECT_EQ(device.numLoads, 0);
  EXPECT_THAT(Store().read(), IsEmpty());
}

TEST_F(Tuner, StopsAtItsSecondsOnceOneIsTimed) {
  EXPECT_EQ(run(makeJob(kCopy), {.seconds = 1e-9}).count(Status::Timed), 1u);
}

TEST_F(Tuner, AWarmStoreRunsNothingAndANewConfigurationCostsOneTiming) {
  run(makeJob(kCopy));
  device.numLoads = 0;
  device.timedBlocks.clear();
  Tuning warm = run(makeJob(kCopy));
  EXPECT_EQ(winnerOf(warm), "BLOCK=256");
  EXPECT_TRUE(find(warm, 256).isStored);
  EXPECT_EQ(device.numLoads, 0);

  EXPECT_EQ(run(makeJob(kCopy, {64, 128, 256, 512, 1024})).count(Status::Timed), 5u);
  EXPECT_THAT(device.timedBlocks, testing::ElementsAre(1024));
  run(makeJob(kCopy), {.useCache = false});
  EXPECT_EQ(device.timedBlocks.size(), 5u);
}

TEST_F(Tuner, AnInterruptedSearchResumes) {
  Job job = makeJob(kCopy);
  job.hooks.beforeLaunch = [&](size_t, const PrivateMemory &) {
    if (device.timedBlocks.size() == 3)
      throw std::logic_error("interrupted");
  };
  EXPECT_THROW(run(job), std::logic_error);
  device.timedBlocks.clear();
  EXPECT_EQ(run(makeJob(kCopy)).count(Status::Timed), 4u);
  EXPECT_LE(device.timedBlocks.size(), 2u);
}

TEST_F(Tuner, ADamagedStoreIsKeptAndReported) {
  std::string junk(4096, 'x'), kept;
  std::ofstream(Store::getDefaultPath()) << junk;
  Tuning tuning = run(makeJob(kCopy));
  EXPECT_EQ(winnerOf(tuning), "BLOCK=256");
  EXPECT_THAT(tuning.warnings, testing::ElementsAre(HasSubstr("is damaged")));
  std::ifstream(Store::getDefaultPath()) >> kept;
  EXPECT_EQ(kept, junk);
}

TEST(Shortlist, TakesTiesLast) {
  EXPECT_THAT(chooseDifferent({{1, "a"}, {1, "b"}, {1, "c"}, {2, "d"}}, 3),
              testing::ElementsAre(0, 3, 1));
  EXPECT_THAT(chooseDifferent({{1, "a"}, {1.001, "a"}, {1.01, "b"}, {1.1, "c"}}, 3),
              testing::ElementsAre(0, 2, 1));
}

TEST(Surrogate, TimesTheNearbyWinnerThoughTheCorrectionMisleads) {
  Config a = {{"BLOCK", {64}}}, b = {{"BLOCK", {4096}}}, c = {{"BLOCK", {8192}}};
  // The model overestimated the long blocks there, but does not here.
  std::vector<SurrogatePoint> points = {
      {&a, 1, {}, true}, {&b, 1.1, {}, true}, {&c, 1.1, {}, true}};
  auto choose = [&](double distance) {
    NearbyProblem near{distance, {{a, 1, Timing::of({1})}, {b, 2, Timing::of({1.1})}}};
    return Surrogate(points, near).choose(2, /*optimism=*/0);
  };
  EXPECT_THAT(choose(0.3), Contains(0));
  EXPECT_THAT(choose(2), testing::Not(Contains(0)));
}

TEST(Surrogate, ExpectsAGainOnlyFromWhatCouldStillWin) {
  Config timed = {{"A", {int64_t{1}}}}, open = {{"A", {int64_t{4}}}};
  auto expectsGain = [&](double estimate) {
    std::vector<SurrogatePoint> points = {{&timed, 1, Timing::of({2})},
                                          {&open, estimate, std::nullopt, true}};
    return Surrogate(points).expectsGain();
  };
  EXPECT_TRUE(expectsGain(1.02));
  EXPECT_FALSE(expectsGain(1.3));
}

TEST(Surrogate, FindsTheBestWhereTheEstimatesPointTheOtherWay) {
  // Estimates rise with both knobs, while the true time falls with the second.
  std::vector<Config> configs;
  for (int64_t a = 0; a < 6; ++a)
    for (int64_t b = 0; b < 6; ++b)
      configs.push_back({{"A", {int64_t{1} << a}}, {"B", {int64_t{1} << b}}});
  auto scale = [](size_t i, double perA, double perB) {
    size_t a = i / 6, b = i % 6;
    return std::pow(perA, a) * std::pow(perB, b);
  };
  std::vector<SurrogatePoint> points;
  for (auto [i, config] : llvm::enumerate(configs))
    points.push_back({&config, scale(i, 1.02, 1.03), std::nullopt, true});

  for (int round = 0; round < 5; ++round) {
    for (size_t i : Surrogate(points).choose(2, 1.5)) {
      ASSERT_TRUE(std::exchange(points[i].isOpen, false));
      points[i].timing = Timing::of({scale(i, 1.05, 0.9)});
    }
  }
  EXPECT_TRUE(points[0].timing) << "the best estimate";
  EXPECT_TRUE(points[5].timing) << "the fastest";
}

TEST(Surrogate, PrefersAnotherEstimateToAKnobThatTheModelDoesNotSee) {
  std::vector<Config> configs;
  for (int64_t seen : {1, 2})
    for (int64_t unseen : {1, 16, 256})
      configs.push_back({{"SEEN", {seen}}, {"UNSEEN", {unseen}}});
  std::vector<SurrogatePoint> points;
  for (auto [i, config] : llvm::enumerate(configs))
    points.push_back({&config, i < 3 ? 1 : 1.03, std::nullopt, true});
  EXPECT_THAT(Surrogate(points).choose(2, 1.5), testing::ElementsAre(0, testing::Ge(3)));
}

} // namespace
} // namespace ridge::tuner
