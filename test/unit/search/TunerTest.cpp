// The search, on a device that runs the reference interpreter and reports scripted times.

#include "autotune/search/Tuner.h"
#include "autotune/search/Problem.h"
#include "autotune/search/Store.h"
#include "autotune/search/Surrogate.h"
#include "lib/reference/ReferenceDevice.h"
#include "test/unit/search/Helpers.h"

#include <fstream>

namespace ridge::search {
namespace {

using testing::Contains;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr int kSize = 4096;

/// Scripts tell candidates apart by their block, which the grid gives away.
int getBlock(const Launch &launch) { return kSize / launch.grid.size[0]; }

class ScriptedDevice final : public Device {
public:
  std::string name() const override { return "scripted"; }
  Target target() const override { return interpreter->target(); }
  bool hasMeaningfulTimes() const override { return true; }

  std::unique_ptr<Executable> load(const CompiledKernel &kernel) override {
    ++numLoads;
    return std::make_unique<Scripted>(*this, interpreter->load(kernel));
  }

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
    return tuning.best ? tuning.outcomes[*tuning.best].config.str() : tuning.describeFailure();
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
  EXPECT_EQ(device.timedBlocks.size(), 6u);
  device.numLoads = 0;
  EXPECT_EQ(winnerOf(run(job)), winner);
  EXPECT_EQ(device.numLoads, 0);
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
  device.sabotage = [&](const Launch &) { EXPECT_EQ(out[5], 5); };
  EXPECT_EQ(run(makeJob("tl.atomic_add(out + i, tl.load(x + i))")).count(Status::Timed), 4u);
  EXPECT_THAT(out, Each(-1));
}

TEST_F(Tuner, RestoresABufferThatIsWrittenUnderAnotherName) {
  Job job = makeJob("tl.store(out + i, tl.load(x + i) * 2)");
  for (Candidate &candidate : job.candidates)
    candidate.call.arguments[1] = candidate.call.arguments[0];
  device.sabotage = [&](const Launch &) { EXPECT_EQ(out[5], -2); };
  EXPECT_EQ(run(job).count(Status::Timed), 4u);
  EXPECT_THAT(out, Each(-1));
}

TEST_F(Tuner, RestoresBuffersWhenAHookThrows) {
  Job job = makeJob(kCopy);
  job.hooks.afterLaunch = [&](size_t) {
    if (out[0] != -1)
      throw std::logic_error("from the hook");
  };
  EXPECT_THROW(run(job), std::logic_error);
  EXPECT_THAT(out, Each(-1));
}

TEST_F(Tuner, AMiscompiledCandidateNeverWins) {
  device.sabotage = [&](const Launch &launch) { out[7] += getBlock(launch) == 256; };
  Tuning tuning = run(makeJob(kCopy), {.checkSeconds = 100});
  EXPECT_EQ(winnerOf(tuning), "BLOCK=128");
  EXPECT_EQ(find(tuning, 256).reason, "differs from the reference interpreter: out[7] is 9 instead "
                                      "of 8 (1 of 4096 elements differ)");
}

TEST_F(Tuner, AConfigurationThatChangesTheResultIsOutvoted) {
  for (int64_t odd : {64, 128, 256, 512}) {
    Tuning tuning = run(makeJob(llvm::formatv("tl.store(out + i, tl.load(x + i) * (2 if BLOCK == "
                                              "{0} else 1))",
                                              odd)
                                    .str()),
                        {.budget = 1});
    EXPECT_NE(winnerOf(tuning), "BLOCK=" + std::to_string(odd));
    EXPECT_EQ(tuning.count(Status::Timed), 1u);
  }
}

TEST_F(Tuner, ConfigurationsThatSkipDataLoseEvenInTheMajority) {
  Job job =
      makeJob("tl.store(out + i, tl.max(tl.load(x + tl.arange(0, 1024 if BLOCK == 64 else 8))))");
  Tuning tuning = run(job, {.budget = 2});
  EXPECT_EQ(winnerOf(tuning), "BLOCK=64");
  EXPECT_THAT(find(tuning, 256).reason, HasSubstr("out[0] is 8 instead of 1024"));
  EXPECT_THAT(tuning.warnings, Contains(HasSubstr("depends on the configuration")));
}

TEST_F(Tuner, AFailingCandidateDoesNotLoseTheRun) {
  Tuning tuning = run(makeJob("tl.static_assert(BLOCK != 128)\n"
                              "    tl.store(out + i + (BLOCK == 256), tl.load(x + i))"));
  EXPECT_EQ(winnerOf(tuning), "BLOCK=64");
  EXPECT_EQ(find(tuning, 128).status, Status::Invalid);
  EXPECT_EQ(find(tuning, 256).status, Status::Wrong);
  EXPECT_THAT(find(tuning, 256).reason, HasSubstr("kernel.py:7:"));
}

TEST_F(Tuner, TheJobsOwnCheckHasTheLastWord) {
  Job job = makeJob("tl.store(out + i, BLOCK)");
  job.hooks.checkOutput = [&](size_t) { return out[0] > 128 ? "too large" : ""; };
  Tuning tuning = run(job);
  EXPECT_EQ(winnerOf(tuning), "BLOCK=128");
  EXPECT_EQ(find(tuning, 64).status, Status::Timed);
  EXPECT_EQ(find(tuning, 256).reason, "too large");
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
  job.hooks.beforeLaunch = [&](size_t) {
    if (device.timedBlocks.size() == 3)
      throw std::logic_error("interrupted");
  };
  EXPECT_THROW(run(job), std::logic_error);
  device.timedBlocks.clear();
  EXPECT_EQ(run(makeJob(kCopy)).count(Status::Timed), 4u);
  EXPECT_LE(device.timedBlocks.size(), 2u);
}

TEST_F(Tuner, AStoredWinnerStillHasToAgreeWithNewcomers) {
  llvm::StringRef body = "tl.store(out + i, tl.load(x + i) * (2 if BLOCK == 256 else 1))";
  EXPECT_EQ(winnerOf(run(makeJob(body, {256}))), "BLOCK=256");
  EXPECT_EQ(winnerOf(run(makeJob(body))), "BLOCK=128");
  EXPECT_EQ(winnerOf(run(makeJob(body))), "BLOCK=128");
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
  std::vector<Prospect> prospects;
  for (auto [i, config] : llvm::enumerate(configs))
    prospects.push_back({&config, scale(i, 1.02, 1.03), std::nullopt, true});

  for (int round = 0; round < 5; ++round) {
    for (size_t i : chooseProspects(prospects, 2)) {
      ASSERT_TRUE(std::exchange(prospects[i].isOpen, false));
      prospects[i].timing = Timing::of({scale(i, 1.05, 0.9)});
    }
  }
  EXPECT_TRUE(prospects[0].timing) << "the best estimate";
  EXPECT_TRUE(prospects[5].timing) << "the fastest";
}

TEST(Timing, GivesTheMedianAndQuartiles) {
  Timing timing = Timing::of({5, 1, 100, 2, 4});
  EXPECT_EQ(timing.median, 4);
  EXPECT_EQ(timing.spread(), (5.0 - 2) / 2 / 4);
}

TEST(Timing, APassingDisturbanceLeavesNoMark) {
  int calls = 0;
  Stopwatch slowAtFirst = [&] { return ++calls <= 4 ? 0.02 : 0.01; };
  Timing first = screen(slowAtFirst, 0.01);
  EXPECT_EQ(first.median, 0.02);
  EXPECT_EQ(screenAgain(slowAtFirst, first, 0.01).median, 0.01);

  calls = -4;
  EXPECT_EQ(timeInterleaved({slowAtFirst}, 0.01).front().median, 0.01);
}

TEST(Timing, InterleavingSharesADriftEqually) {
  double drift = 1;
  Stopwatch launch = [&] { return 0.004 * (drift *= 1.02); };
  std::vector<Timing> timings = timeInterleaved({launch, launch}, 0.004);
  EXPECT_NEAR(timings[0].median / timings[1].median, 1, 0.03);
  EXPECT_GT(drift, 2);
}

} // namespace
} // namespace ridge::search
