#include "autotune/report/analysis/TuningChart.h"
#include "autotune/report/analysis/Verdict.h"
#include "autotune/report/analysis/WhatIf.h"
#include "autotune/search/Tuner.h"
#include "autotune/workloads/Problem.h"

#include <gmock/gmock.h>

namespace ridge::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using tuner::Config;

TEST(Verdict, BlamesLaunchesCachesAndLatencyBeforeTheCeilings) {
  Chart chart{"", makePlainDevice(100e12, 1e12)};
  chart.device->launchSeconds = 5e-6;
  chart.device->memory.insert(chart.device->memory.begin(), {.name = "l2", .bandwidth = 4e12});
  auto judge = [&](double bytes, double l2Bytes, double seconds) {
    Point point{.flops = bytes, .bytes = {{"dram", bytes}, {"l2", l2Bytes}}, .time = seconds};
    Verdict verdict = *Verdict::of(chart, point);
    return verdict.limit.str() + ": " + verdict.advice;
  };
  EXPECT_THAT(judge(1e6, 1e6, 6e-6), HasSubstr("launch: "));
  EXPECT_THAT(judge(1e9, 1e9, 1e-2), HasSubstr("latency: "));
  EXPECT_THAT(judge(1e9, 3e10, 1e-2), HasSubstr("memory: L2 sets the pace"));
  EXPECT_THAT(judge(1e9, 1e9, 2.5e-3), HasSubstr("memory: move fewer bytes"));
  EXPECT_THAT(judge(1e9, 1e9, 1.2e-3), HasSubstr("memory: move fewer bytes"));
  chart.device->target = Target::parse("sm_80");
  EXPECT_THAT(judge(1e9, 1e9, 2.5e-3), HasSubstr("memory: it waits for memory"));
  EXPECT_THAT(judge(1e9, 1e9, 0.5e-3), HasSubstr("check the device's bandwidth"));
  chart.device->memory.front().capacity = 1e9;
  EXPECT_THAT(judge(1e9, 1e9, 0.5e-3), HasSubstr("stays in the caches"));
}

TEST(Verdict, BlamesOnlyACacheWhoseRoofIsClearlyTheLowerOne) {
  Chart chart{"", makePlainDevice(100e12, 1e12)};
  chart.device->memory.insert(chart.device->memory.begin(), {.name = "l2", .bandwidth = 4e12});
  auto judge = [&](double l2Bytes) {
    return Verdict::of(chart, {.flops = 1e12,
                               .bytes = {{"dram", 1e9}, {"l2", l2Bytes}},
                               .estimate = 0.02,
                               .limiter = "l2"})
        ->limit;
  };
  EXPECT_EQ(judge(3e10), "compute");
  EXPECT_EQ(judge(4.4e10), "compute");
  EXPECT_EQ(judge(6e10), "memory");
}

TEST(Verdict, QuotesItsCeilingAndIsNotComputeNearTheSlope) {
  Chart chart{"", makePlainDevice(100e12, 1e12)};
  auto judge = [&](double seconds) {
    return *Verdict::of(chart, {.flops = 1e9,
                                .bytes = {{"dram", 1e9}},
                                .estimate = seconds,
                                .limiter = "issue",
                                .limiterSeconds = 0.8 * seconds});
  };
  Verdict half = judge(2e-3), far = judge(1e-2);
  EXPECT_EQ(half.limit, "memory");
  EXPECT_EQ(half.ceiling, "DRAM's 1.00 TB/s");
  EXPECT_DOUBLE_EQ(half.share, 0.5);
  EXPECT_EQ(far.limit, "compute");
  EXPECT_THAT(far.ceiling, HasSubstr("instruction issue"));
  EXPECT_DOUBLE_EQ(far.share, 0.8);
}

TEST(Chart, GivesTheReasonForEveryPointAboveItsRoof) {
  autotune::DeviceDescription device = makePlainDevice(100e12, 1e12);
  device.memory.insert(device.memory.begin(), {.name = "l2", .bandwidth = 4e12});
  device.memory.front().capacity = 1e7;
  auto explain = [&](double flops, double bytes, double seconds, bool isCold,
                     std::optional<autotune::WorkRange> range = {}) {
    Point point{.flops = flops, .bytes = {{"dram", bytes}}, .time = seconds};
    point.range = range;
    explainExcess(point, device, isCold);
    return point.notes;
  };
  for (bool isCold : {false, true}) {
    EXPECT_THAT(explain(1e9, 1e9, 1.1e-3, isCold), ElementsAre());
    EXPECT_THAT(explain(1e12, 1e6, 9e-3, isCold), ElementsAre(HasSubstr("its stated peak")));
    EXPECT_THAT(explain(1e9, 1e9, 9e-4, isCold, autotune::WorkRange()),
                ElementsAre(HasSubstr("less work than assumed")));
  }
  EXPECT_THAT(explain(1e6, 1e6, 5e-7, false), ElementsAre(HasSubstr("fits in L2")));
  EXPECT_THAT(explain(1e9, 1e9, 9e-4, false), ElementsAre(HasSubstr("warm caches")));
  EXPECT_THAT(explain(1e9, 1e9, 9e-4, true), ElementsAre(HasSubstr("a part of its output")));
}

TEST(Names, LoseTheirNamespacesBeforeTheirEnds) {
  EXPECT_EQ(shortenName("void at::native::(anonymous namespace)::upsample<at::Half>(int)"),
            "upsample<at::Half>(int)");
  EXPECT_EQ(shortenName("a::b\x1b[2J"), "a::b?[2J");
}

std::shared_ptr<const TileMap> mapTiles(const std::string &file, llvm::StringRef sizes,
                                        llvm::StringRef knobs) {
  auto problem = tuner::Problem::load(file, "", "", Config::parse(sizes), /*isGpu=*/true);
  tuner::Job job = problem.makeJob({problem.getDefaultConfig(Config::parse(knobs))});
  autotune::DeviceDescription card = tuner::describe("h100-sxm");
  return describeWinner(tuner::tune(job, nullptr, card), card).tiles;
}

TEST(TileMap, FollowsGroupedOrderIntoARaggedLastBand) {
  auto map = [](llvm::StringRef knobs) {
    return mapTiles("kernels/matmul.py", "M=300,N=380,K=64", knobs);
  };
  EXPECT_THAT(map("GROUP_M=1")->tiles, ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_THAT(map("GROUP_M=2")->tiles, ElementsAre(0, 3, 1, 4, 2, 5, 6, 7, 8));
}

TEST(TileMap, RunsTheGridsFirstAxisFastest) {
  auto map = mapTiles("kernels/linear_gelu.py", "M=256,N=384", "");
  EXPECT_EQ(std::pair(map->rows, map->columns), std::pair(2, 3));
  EXPECT_THAT(map->tiles, ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST(TileMap, OfAHugeVectorIsTheStartOfOneRow) {
  auto map = mapTiles("kernels/axpy.py", "n=1073741824", "BLOCK=1024");
  EXPECT_EQ(map->programs, 1 << 20);
  EXPECT_EQ(map->rows, 1);
  EXPECT_EQ(map->tiles.back(), TileMap::kMaxPrograms - 1);
}

} // namespace
} // namespace ridge::report
