#include "autotune/roofline/CostModel.h"
#include "lib/gpu/ResourcePlanner.h"

#include "autotune/device/Cards.h"
#include "autotune/device/DeviceFile.h"
#include "test/unit/roofline/TestCall.h"

#include <gmock/gmock.h>

namespace ridge::autotune {
namespace {

constexpr ElementType kF16 = ElementType::F16, kF32 = ElementType::F32;

const DeviceDescription &getA100() {
  static const DeviceDescription card = *findCard("a100-sxm-80gb");
  return card;
}

/// Four cores of 100 GFLOP/s, so that no test depends on the machine that runs it.
const DeviceDescription &getCpu() {
  static const DeviceDescription cpu = parseDeviceFile(R"(
format = 1
name = "four-cores"
target = "cpu:avx2"
units = 4
clock_hz = 3.125e9
headroom = 1.25
peak = { fp32 = 400e9 }
memory = [
  { name = "l1", capacity = 131072, bandwidth = 800e9, private = true },
  { name = "l2", capacity = 4194304, bandwidth = 400e9, private = true },
  { name = "l3", capacity = 16777216, bandwidth = 200e9, unit_bandwidth = 60e9 },
  { name = "dram", bandwidth = 40e9, unit_bandwidth = 20e9 },
])",
                                                       "four-cores.toml");
  return cpu;
}

Assessment assess(const TestCall &call, const DeviceDescription &device, int warps = 4,
                  int stages = 3) {
  KernelModule kernel = call.build();
  return CostModel(kernel, call.launch(), device).assess({.numWarps = warps, .numStages = stages});
}

TestCall callAxpy(int64_t n, int64_t block) {
  TestCall call = TestCall::ofFile("kernels/axpy.py");
  call.imaginary(kF32, n).imaginary(kF32, n).imaginary(kF32, n).real(2).integers({n});
  call.constants({block}).over(llvm::divideCeil(n, block));
  return call;
}

TEST(Bound, OnAGpuIsTheBusiestSmsPaddedDots) {
  // 8 x 14 = 112 programs on 108 SMs leave some SM with two.
  Assessment result = assess(callMatmul(kF16, 1000, 1700, 4090, {}), getA100());
  EXPECT_DOUBLE_EQ(result.bound.seconds, 2 * (2.0 * 128 * 128 * 4096) / (312e12 / 108));
  EXPECT_EQ(result.bound.limit, "tensor_fp16");
  EXPECT_GE(result.estimate.seconds, result.bound.seconds);
  EXPECT_EQ(result.flops, 2.0 * 1000 * 1700 * 4090);
}

TEST(Bound, OnAGpuCountsTheOperandsThatPassThroughSharedMemory) {
  // For each of 128 steps, 32 + 32 rows of 64 bytes are written, and four warps read 16 + 16 each.
  // 128 x 128 programs on 108 SMs leave some SM with 152.
  Assessment result = assess(callMatmul(kF16, 4096, 4096, 4096, {32, 32, 32}), getA100());
  EXPECT_DOUBLE_EQ(result.bound.seconds, 152.0 * 128 * (64 + 4 * 32) * 64 / (19.49e12 / 108));
  EXPECT_EQ(result.bound.limit, "shared");
}

TEST(Bound, OnTheCpuLeavesOutPaddingAndAllowsHeadroom) {
  Assessment result = assess(callMatmul(kF32, 520, 520, 520, {256, 256, 256}), getCpu());
  EXPECT_DOUBLE_EQ(result.bound.seconds, 2.0 * 520 * 520 * 520 / (1.25 * 400e9));
  EXPECT_EQ(result.bound.limit, "fp32");
}

TEST(Bound, LeavesOutWhatWarmCachesMayHold) {
  constexpr double kL2Bytes = 40 << 20;
  int64_t n = int64_t{1} << 28;
  Assessment large = assess(callAxpy(n, 1024), getA100());
  EXPECT_DOUBLE_EQ(large.bound.seconds, (12.0 * n - 2 * kL2Bytes) / 2039e9);
  EXPECT_EQ(large.bound.limit, "dram");
  EXPECT_EQ(large.estimate.limit, "dram");
  EXPECT_DOUBLE_EQ(assess(callAxpy(1 << 20, 1024), getA100()).bound.seconds,
                   12.0 * (1 << 20) / 19.49e12);
  EXPECT_EQ(assess(callAxpy(1 << 21, 1024), getCpu()).bound.limit, "l3");
}

TEST(Roofline, PlacesWorkUnderTheRoof) {
  RooflinePoint axpy = assess(callAxpy(1 << 20, 1024), getA100()).roofline;
  EXPECT_DOUBLE_EQ(axpy.intensity, 2.0 / 12);
  EXPECT_DOUBLE_EQ(axpy.attainableFlops, 2039e9 / 6);
  EXPECT_FALSE(axpy.isComputeBound);

  RooflinePoint matmul = assess(callMatmul(kF16, 1024, 1024, 1024, {}), getA100()).roofline;
  EXPECT_DOUBLE_EQ(matmul.intensity, 1024.0 / 3);
  EXPECT_DOUBLE_EQ(matmul.attainableFlops, 312e12);
}

TEST(Traffic, GroupingSavesDramButNotL2) {
  auto getTraffic = [](int64_t group) {
    return assess(callMatmul(kF16, 16384, 16384, 16384, {.group = group}), getA100()).traffic;
  };
  std::vector<Traffic> rows = getTraffic(1), grouped = getTraffic(8);
  EXPECT_EQ(rows[1].level, "l2");
  EXPECT_EQ(rows[1].bytes, 2.0 * 16384 * 16384 * (2 * 128 + 1));
  EXPECT_EQ(grouped[1].bytes, rows[1].bytes);
  EXPECT_LT(grouped[2].bytes, rows[2].bytes / 2);
}

TEST(Shortfall, IsExactlyWhatTheCompiledKernelNeeds) {
  TestCall ownStages = TestCall::ofSource(R"(
def two_loops(out, x, n):
    tile = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    acc = tl.zeros((64, 64), tl.float32)
    for i in tl.range(n, num_stages=4):
        acc += tl.load(x + i * 4096 + tile)
    for i in range(n):
        acc = tl.dot(tl.load(x + i * 4096 + tile), tl.load(x + tile), acc)
    tl.store(out + tile, acc))");
  ownStages.imaginary(kF32, 4096).imaginary(kF16, 9 * 4096).integers({9}).over(1);
  TestCall matmul = callMatmul(kF16, 4096, 4096, 4096, {64, 128, 128});

  int rejected = 0;
  for (const TestCall *call : {&matmul, &ownStages}) {
    for (const DeviceDescription &card : {getA100(), *findCard("h100-sxm")}) {
      KernelModule kernel = call->build();
      CostModel model(kernel, call->launch(), card);
      for (int stages : {5, 1, 2, 3, 7}) {
        CompileOptions options = {card.target, 8, stages};
        int64_t needed = call->build().compile(options).scratchBytes;
        int64_t limit = card.sm.maxSharedBytesPerProgram;
        Assessment result = model.assess(options);
        EXPECT_EQ(result.sharedBytes, needed) << card.name << ", stages " << stages;
        ASSERT_EQ(result.shortfall.has_value(), needed > limit);
        if (!result.shortfall)
          continue;
        ++rejected;
        EXPECT_EQ(
            result.shortfall->str(),
            llvm::formatv("needs {0} bytes of shared memory, but the limit is {1}", needed, limit)
                .str());
      }
    }
  }
  EXPECT_GT(rejected, 0);
}

TEST(Shortfall, CoversGridsThatCudaCannotLaunch) {
  TestCall call = callAxpy(1024, 1024);
  EXPECT_EQ(assess(call.over(1, 70000), getA100()).shortfall->limit, 65535);
  EXPECT_FALSE(assess(call, getCpu()).shortfall);
}

TEST(GpuEstimate, SeesEachWayToWasteTheCard) {
  auto estimate = [](int64_t size, MatmulTiles tiles, int warps, int stages) {
    return assess(callMatmul(kF16, size, size, 4096, tiles), getA100(), warps, stages).estimate;
  };
  Estimate good = estimate(4096, {128, 256, 64}, 8, 3);
  EXPECT_EQ(good.limit, "tensor_fp16");
  // Exposed latency, spills, little reuse, and idle SMs.
  EXPECT_GT(estimate(1024, {}, 4, 1).seconds, 1.5 * estimate(1024, {}, 4, 4).seconds);
  EXPECT_GT(estimate(4096, {256, 256, 32}, 2, 4).seconds, 2 * good.seconds);
  EXPECT_GT(estimate(4096, {16, 16, 32}, 4, 4).seconds, 2 * good.seconds);
  EXPECT_GT(estimate(256, {128, 128, 32}, 4, 4).seconds,
            1.5 * estimate(256, {32, 32, 128}, 4, 4).seconds);
}

TEST(GpuEstimate, StagesThatHideNothingMoreCostTheirShareOfL1) {
  auto estimate = [](int stages) {
    TestCall call = callMatmul(kF16, 4096, 4096, 4096, {128, 256, 32});
    return assess(call, getA100(), 8, stages).estimate.seconds;
  };
  EXPECT_GT(estimate(7), 1.005 * estimate(4));
  EXPECT_LT(estimate(7), 1.05 * estimate(4));
}

/// Each program sums `rows` rows of `cols` fp16 elements, out of rows of 32,768.
TestCall callSum(int64_t rows, int64_t cols) {
  TestCall call = TestCall::ofSource(R"(
def add_up(out, x, ROWS: tl.constexpr, COLS: tl.constexpr):
    rows = tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    cols = tl.program_id(0) * COLS + tl.arange(0, COLS)
    tile = tl.load(x + rows[:, None] * 32768 + cols[None, :]).to(tl.float32)
    where = tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)
    tl.store(out + where, tl.sum(tile - tl.max(tile))))");
  call.imaginary(kF32, 1 << 20).imaginary(kF16, 4096 * 32768).constants({rows, cols});
  call.over(32768 / cols, 4096 / rows);
  return call;
}

TEST(GpuEstimate, ChargesSpillsAndShortRunsTheirTraffic) {
  auto estimate = [](int64_t rows, int64_t cols, int warps) {
    return assess(callSum(rows, cols), getA100(), warps).estimate.seconds;
  };
  // Published times differ by 4 and by 1.4 in such cases.
  EXPECT_GT(estimate(1, 32768, 1), 2 * estimate(1, 32768, 8));
  EXPECT_GT(estimate(256, 32, 4), 1.15 * estimate(128, 64, 4));
}

TEST(GpuEstimate, ChargesEachLossOnlyWhereItsCauseIs) {
  auto getSlowdown = [](double GpuCosts::*loss, const TestCall &call, llvm::StringRef name) {
    DeviceDescription card = *findCard(name);
    double with = assess(call, card).estimate.seconds;
    card.costs.*loss = 0;
    return with / assess(call, card).estimate.seconds;
  };
  constexpr llvm::StringRef kA100 = "a100-sxm-80gb", kH100 = "h100-sxm";
  // A single wave, with one warp on each scheduler. `wgmma` leaves no gaps for another to fill.
  TestCall gemm = callMatmul(kF16, 1024, 1024, 4096, {128, 128, 64});
  EXPECT_GT(getSlowdown(&GpuCosts::loneWarpLoss, gemm, kA100), 1.02);
  EXPECT_EQ(getSlowdown(&GpuCosts::loneWarpLoss, gemm, kH100), 1);
  EXPECT_GT(getSlowdown(&GpuCosts::dotStartClocks, gemm, kH100), 1);
  EXPECT_EQ(getSlowdown(&GpuCosts::dotStartClocks, callSum(128, 64), kH100), 1);
  // The same bytes in 128 runs, and in one.
  EXPECT_GT(getSlowdown(&GpuCosts::openRunLoss, callSum(128, 64), kH100), 1.02);
  EXPECT_LT(getSlowdown(&GpuCosts::openRunLoss, callSum(1, 8192), kH100), 1.005);
}

TEST(GpuEstimate, ProgramsThatReturnAtOnceCostLittle) {
  auto estimate = [](int32_t programs) {
    TestCall call = TestCall::ofSource(R"(
def sum_rows(out, x, used, n):
    if tl.program_id(0) < used:
        total = tl.zeros((512,), tl.float32)
        for i in range(n):
            total += tl.load(x + (tl.program_id(0) * n + i) * 512 + tl.arange(0, 512))
        tl.store(out + tl.program_id(0) * 512 + tl.arange(0, 512), total))");
    call.imaginary(kF32, 4096).imaginary(kF32, 1 << 22).integers({8, 1024}).over(programs);
    return assess(call, getA100()).estimate.seconds;
  };
  EXPECT_NEAR(estimate(1000) / estimate(8), 1, 0.02);
}

TEST(GpuEstimate, ChargesRegistersForNarrowLoads) {
  auto getRegisters = [](int64_t depth) {
    return assess(callMatmul(kF16, 4096, 4096, depth, {64, 64, 32}), getA100()).registers;
  };
  // Each of 128 threads loads 16 of a's 64 x 32 elements.
  EXPECT_EQ(getRegisters(117) - getRegisters(118), 16);
}

TEST(GpuEstimate, FollowsTheOptionsThatChangeThePlan) {
  TestCall call = callMatmul(kF16, 1024, 1024, 4096, {128, 128, 32});
  KernelModule kernel = call.build();
  CostModel model(kernel, call.launch(), getA100());
  Assessment plain = model.assess({.numStages = 4});
  Assessment capped = model.assess({.numStages = 4, .maxRegisters = 64});
  EXPECT_EQ(capped.registers, 64);
  EXPECT_GT(capped.estimate.seconds, plain.estimate.seconds);
  double unpipelined = model.assess({.numStages = 4, .disabled = {"pipeline"}}).estimate.seconds;
  EXPECT_GT(unpipelined, plain.estimate.seconds);
  EXPECT_EQ(unpipelined, model.assess({.numStages = 1}).estimate.seconds);
}

const DeviceDescription &getB200() {
  static const DeviceDescription card = *findCard("b200-sxm");
  return card;
}

TEST(GpuEstimate, TensorMemoryLimitsOccupancy) {
  // Shared memory and registers would allow more than 512 / 256 programs.
  TestCall call = TestCall::ofSource(R"(
def sums(out, x, n):
    i, k = tl.arange(0, 64), tl.arange(0, 16)
    total = tl.zeros((64, 256), tl.float32)
    for step in range(n):
        lhs = tl.load(x + step * 4096 + i[:, None] * 16 + k[None, :])
        rhs = tl.load(x + step * 4096 + tl.arange(0, 256)[None, :] * 16 + k[:, None])
        total = tl.dot(lhs, rhs, total)
    tl.store(out + i, tl.sum(total, 1)))");
  call.imaginary(kF32, 64).imaginary(kF16, 1 << 20).integers({64}).over(1000);
  EXPECT_EQ(assess(call, getB200()).occupancy.programs, 2);
}

TEST(GpuEstimate, OneThreadStartsADotInTensorMemory) {
  TestCall call = callMatmul(kF16, 4096, 4096, 4096, {128, 256, 64});
  KernelModule kernel = call.build();
  CostModel model(kernel, call.launch(), getB200());
  auto getDotSeconds = [&](int warps, bool hasIssuer) {
    Estimate estimate = model.assess({.numWarps = warps, .specialisesWarps = hasIssuer}).estimate;
    return llvm::find_if(estimate.terms, [](auto &term) { return term.resource == "tensor_fp16"; })
        ->seconds;
  };
  EXPECT_DOUBLE_EQ(getDotSeconds(8, false), getDotSeconds(16, false));
  EXPECT_LT(getDotSeconds(8, true), getDotSeconds(8, false));
}

TEST(GpuEstimate, AnIssuerHidesWhatTheConsumersDo) {
  auto getGain = [](const TestCall &call) {
    KernelModule kernel = call.build();
    CostModel model(kernel, call.launch(), getB200());
    CompileOptions options = {.numWarps = 8, .numStages = 4, .specialisesWarps = true};
    double seconds = model.assess(options).estimate.seconds;
    options.disabled = {"issuer"};
    return model.assess(options).estimate.seconds / seconds;
  };
  auto callPersistent = [](int64_t depth) {
    TestCall call = TestCall::ofFile("bench/production/persistent_gemm.py");
    call.imaginary(kF16, 8192 * depth).imaginary(kF16, 8192 * depth).imaginary(kF16, 8192 * 8192);
    call.integers({8192, 8192, depth}).constants({128, 256, 32, 8, 0, 0}).over(148);
    return call;
  };
  // The shorter a tile's loop, the more its store counts.
  EXPECT_GT(getGain(callPersistent(512)), 1.05 * getGain(callPersistent(8192)));

  constexpr ElementType kF8 = ElementType::F8E4M3;
  TestCall scaled = TestCall::ofFile("bench/production/block_fp8_gemm.py");
  scaled.imaginary(kF8, 1 << 24).imaginary(kF8, 1 << 24).imaginary(kF16, 1 << 24);
  scaled.imaginary(kF32, 1 << 17).imaginary(kF32, 1 << 10).integers({4096, 4096, 4096});
  scaled.constants({128, 128, 128}).over(32, 32);
  EXPECT_GT(getGain(scaled), 1.1);
}

TEST(Bound, KnowsThePeakOfFourBitFloats) {
  constexpr ElementType kU8 = ElementType::U8;
  TestCall call = TestCall::ofFile("bench/production/fp4_gemm.py");
  for (int operand = 0; operand < 2; ++operand)
    call.imaginary(kU8, 4096 * 2048).imaginary(kU8, 4096 * 128);
  call.imaginary(kF16, 4096 * 4096).integers({4096, 4096, 2048});
  call.constants({128, 256, 256}).over(32, 16);
  KernelModule kernel = call.build(Target::parse("sm_100"));
  Bound bound = CostModel(kernel, call.launch(), getB200()).assess({.numWarps = 8}).bound;
  // 512 programs on 148 SMs leave some SM with four.
  EXPECT_DOUBLE_EQ(bound.seconds, 4 * (2.0 * 128 * 256 * 4096) / (9000e12 / 148) / 1.06);
  EXPECT_EQ(bound.limit, "tensor_fp4");
}

TEST(BlockSummary, DescribesTheMainLoopOfAGemm) {
  KernelModule kernel = callMatmul(kF16, 1024, 1024, 4096, {128, 128, 32}).build();
  kernel.optimise();
  gpu::ResourcePlanner planner(kernel.module());
  mlir::Block *body = nullptr;
  kernel.module().walk([&](DotOp dot) { body = dot->getBlock(); });
  auto check = [&](const char *target, gpu::CopySummary::Kind kind, std::pair<int, int> warpTile,
                   int instructions, int barriers) {
    gpu::BlockSummary loop =
        planner.plan({.target = Target::parse(target), .numStages = 5}).blocks.lookup(body);
    EXPECT_EQ(loop.stages, 5);
    EXPECT_EQ(loop.barriers, barriers);
    ASSERT_EQ(loop.copies.size(), 2U);
    for (const gpu::CopySummary &copy : llvm::make_second_range(loop.copies)) {
      EXPECT_EQ(copy.kind, kind);
      // 128 threads move 128 x 32 halves, 16 bytes at a time.
      EXPECT_EQ(copy.vectors, 4);
    }
    ASSERT_EQ(loop.dots.size(), 1U);
    const gpu::DotSummary &dot = loop.dots.begin()->second;
    EXPECT_EQ(dot.warpRows, warpTile.first);
    EXPECT_EQ(dot.warpColumns, warpTile.second);
    EXPECT_EQ(dot.instructions, instructions);
  };
  // m16n8k16 covers 64 x 64 x 32 in 4 * 8 * 2 instructions, and m64n128k16 the whole tile in 2 * 2.
  check("sm_80", gpu::CopySummary::Kind::CpAsync, {64, 64}, 64, 2);
  check("sm_90", gpu::CopySummary::Kind::Tma, {32, 128}, 4, 1);
}

TEST(CpuEstimate, SeesEachWayToWasteTheCores) {
  auto estimate = [](int64_t size, MatmulTiles tiles) {
    return assess(callMatmul(kF32, size, size, size, tiles), getCpu()).estimate;
  };
  Estimate good = estimate(2048, {256, 256, 128});
  EXPECT_EQ(good.limit, "fp32");
  // Packing that few rows share, and idle threads.
  EXPECT_GT(estimate(2048, {16, 256, 128}).seconds, 1.1 * good.seconds);
  EXPECT_GT(estimate(256, {256, 256, 128}).seconds, 2 * estimate(256, {128, 128, 128}).seconds);
}

TEST(CpuEstimate, PaddingThatEveryProgramHasCostsLittle) {
  auto estimate = [](int64_t blockN) {
    return assess(callMatmul(kF32, 2048, 32, 1024, {1024, blockN, 256}), getCpu()).estimate.seconds;
  };
  EXPECT_GT(estimate(256), estimate(32));
  EXPECT_LT(estimate(256), 1.1 * estimate(32));
}

TEST(CpuEstimate, ATranspositionWantsATileThatFitsTheNearestCache) {
  auto estimate = [](int32_t block) {
    constexpr int32_t kSide = 2048;
    TestCall call = TestCall::ofSource(R"(
def transpose(out, x, n, BLOCK: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    cols = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    tl.store(out + cols * n + rows, tl.load(x + rows * n + cols))
)");
    call.imaginary(kF32, int64_t{kSide} * kSide).imaginary(kF32, int64_t{kSide} * kSide);
    call.integers({kSide}).constants({block}).over(kSide / block, kSide / block);
    return assess(call, getCpu()).estimate.seconds;
  };
  EXPECT_LT(estimate(64), estimate(256));
  EXPECT_LT(estimate(64), estimate(8));
}

double estimateSoftmax(int32_t rows, int64_t columns, int32_t tileRows, int64_t block) {
  TestCall call = TestCall::ofFile("kernels/softmax.py");
  call.imaginary(kF32, rows * columns).imaginary(kF32, rows * columns);
  call.integers({columns, rows, columns}).constants({tileRows, block}).over(rows / tileRows);
  return assess(call, getCpu()).estimate.seconds;
}

TEST(CpuEstimate, LongPhasesOverlapLessWithMemory) {
  EXPECT_GT(estimateSoftmax(16384, 1024, 16, 1024), 1.05 * estimateSoftmax(16384, 1024, 1, 1024));
}

TEST(CpuEstimate, MemoryHidesMuchOfASecondPass) {
  auto getLoss = [](int32_t rows) {
    return estimateSoftmax(rows, 4096, 1, 2048) / estimateSoftmax(rows, 4096, 1, 4096);
  };
  EXPECT_GT(getLoss(16), 1.1 * getLoss(4096));
}

TEST(CpuEstimate, AReductionSkipsWhatItsLoadMasksOff) {
  EXPECT_LT(estimateSoftmax(64, 1000, 1, 8192), 1.2 * estimateSoftmax(64, 1000, 1, 1024));
}

TEST(CpuEstimate, FewRowsWantATileThatLeavesRoomForTheNext) {
  auto estimate = [](int64_t depth) {
    return assess(callMatmul(kF32, 16, 5120, 4096, {16, 256, depth}), getCpu()).estimate.seconds;
  };
  EXPECT_LT(estimate(64), estimate(128));
  EXPECT_LT(1.2 * estimate(64), estimate(256));
}

TEST(CpuEstimate, AKeptOperandIsPackedOnce) {
  TestCall call = callMatmul(kF32, 2048, 2048, 512, {32, 1024, 64});
  KernelModule kernel = call.build();
  CostModel model(kernel, call.launch(), getCpu());
  EXPECT_LT(1.02 * model.assess({}).estimate.seconds,
            model.assess({.disabled = {"reuse-packed"}}).estimate.seconds);
}

TEST(CpuEstimate, PrivateCopiesSpareLocksUnlessTheyAreTooLarge) {
  auto getGain = [](int32_t targets) {
    constexpr int32_t kRows = 1 << 18;
    TestCall call = TestCall::ofSource(R"(
def fold(out, x, targets):
    row, cols = tl.program_id(0), tl.arange(0, 256)
    tl.atomic_add(out + row % targets * 256 + cols, tl.load(x + row * 256 + cols))
)");
    call.imaginary(kF32, targets * 256).imaginary(kF32, kRows * 256).integers({targets});
    KernelModule kernel = call.over(kRows).build();
    CostModel model(kernel, call.launch(), getCpu());
    return model.assess({.disabled = {"private-copies"}}).estimate.seconds /
           model.assess({}).estimate.seconds;
  };
  EXPECT_GT(getGain(64), 1.2);
  EXPECT_EQ(getGain(16384), 1);
}

TEST(CpuEstimate, ATileMayBeUsedFirstInABranchThatNeverRuns) {
  TestCall call = TestCall::ofSource(R"(
def pick(out, x, n, mode):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    scaled = i * 0.5
    if mode == 2:
        tl.store(x + i, scaled + 1, mask=i < n)
    tl.store(out + i, scaled, mask=i < n)
)");
  call.imaginary(kF32, 100000).imaginary(kF32, 100000).integers({100000, 3}).over(98);
  Assessment result = assess(call, getCpu());
  EXPECT_GT(result.estimate.seconds, result.bound.seconds);
}

TEST(CpuEstimate, AShallowDotCostsOnlyIfItsStepsAreNotMerged) {
  auto estimate = [](int64_t depth, const CompileOptions &options) {
    TestCall call = callMatmul(kF32, 2048, 2048, 2048, {256, 256, depth});
    KernelModule kernel = call.build();
    return CostModel(kernel, call.launch(), getCpu()).assess(options).estimate.seconds;
  };
  CompileOptions unmerged = {.disabled = {"merge-steps"}};
  EXPECT_NEAR(estimate(16, {}) / estimate(128, {}), 1, 0.001);
  EXPECT_GT(estimate(16, unmerged), 1.05 * estimate(128, unmerged));
}

TEST(CostModel, AnEmptyGridTakesNoTime) {
  for (const DeviceDescription *device : {&getA100(), &getCpu()}) {
    Assessment result = assess(callMatmul(kF16, 0, 64, 64, {}), *device);
    EXPECT_EQ(result.bound.seconds, 0);
    EXPECT_EQ(result.estimate.seconds, 0);
    EXPECT_EQ(result.roofline.intensity, 0);
  }
}

} // namespace
} // namespace ridge::autotune
