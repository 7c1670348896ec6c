// The counts come from the IR, and the emulator's counters from running the PTX made of it.

#include "autotune/device/Cards.h"
#include "autotune/roofline/CostModel.h"
#include "autotune/workloads/Problem.h"
#include "lib/core/TextFile.h"
#include "lib/emulator/EmulatorDevice.h"
#include "test/unit/roofline/TestCall.h"

#include <filesystem>
#include <gtest/gtest.h>

namespace ridge::autotune {
namespace {

struct Case {
  std::string kernel, sizes, config;
};

constexpr std::array kTargets = {"sm_80", "sm_90"};

void expectAgreement(KernelModule kernel, const Launch &launch, CompileOptions options,
                     IndexArrays &arrays, Device &device) {
  constexpr double kTolerance = 0.02;
  options.target = device.target();
  DeviceDescription card = getTypicalCard(device.target().computeCapability);
  CostModel model(kernel, launch, card, CacheState::Warm, &arrays);
  WorkCounts counts = model.counts();
  double requested = model.assess(options).requestedBytes;
  std::unique_ptr<Executable> executable = device.load(kernel.compile(options));
  executable->launch(launch);
  const emulator::Counters &seen = emulator::lastProfile(*executable)->total;

  double tensorFlops = 0;
  for (Pipe pipe : llvm::make_filter_range(kAllPipes, isTensor))
    tensorFlops += counts.issued[pipe].expected;
  EXPECT_NEAR(tensorFlops, seen.tensorFlops, kTolerance * seen.tensorFlops);
  EXPECT_NEAR(requested - counts.storedBytes.expected, seen.globalBytesLoaded,
              kTolerance * seen.globalBytesLoaded);
  EXPECT_NEAR(counts.storedBytes.expected, seen.globalBytesStored,
              kTolerance * seen.globalBytesStored);
  EXPECT_FALSE(counts.getRange());
}

void expectAgreement(const Case &tested) {
  auto [name, sizes, config] = tested;
  for (const char *targetName : kTargets) {
    SCOPED_TRACE(llvm::formatv("{0}, {1}, {2} on {3}", name, sizes, config, targetName).str());
    std::unique_ptr<Device> device = emulator::openDevice(Target::parse(targetName));
    auto problem = tuner::Problem::load(llvm::formatv("kernels/{0}.py", name), "", "",
                                        tuner::Config::parse(sizes), /*isGpu=*/true);
    problem.allocate(*device);
    tuner::Job job = problem.makeJob(problem.getDefaultConfig(tuner::Config::parse(config)));
    const tuner::Call &call = job.candidates.front().call;
    expectAgreement({*problem.kernel(), call.signature}, call.toLaunch(), call.options,
                    *job.indexArrays, *device);
  }
}

/// Returns the useful FLOPs of its dots.
double expectAgreement(const TestCall &call) {
  IndexArrays arrays = TestCall::readHostMemory();
  for (const char *targetName : kTargets)
    expectAgreement(call.build(), call.launch(), {}, arrays,
                    *emulator::openDevice(Target::parse(targetName)));
  KernelModule kernel = call.build();
  return countWork(kernel, call.launch(), &arrays).useful[Pipe::TensorTF32].low;
}

/// The workload's problem with its large sizes made small, and no multiples of a tile.
tuner::Config shrink(const std::filesystem::path &workload) {
  tuner::Config small;
  int64_t next = 208;
  auto parsed = tuner::Workload::parse(readTextFile(workload, "workload"), workload);
  for (const auto &[name, value] : parsed.problem)
    if (const int64_t *size = value.getIf<int64_t>(); size && *size > 128)
      small.set(name, {next = next * 3 / 4});
  return small;
}

TEST(EmulatorAgreement, EveryShippedKernel) {
  int numKernels = 0;
  for (std::filesystem::path file : std::filesystem::directory_iterator("kernels")) {
    if (file.extension() != ".py")
      continue;
    expectAgreement({file.stem(), shrink(file.replace_extension(".toml")).str()});
    ++numKernels;
  }
  EXPECT_GE(numKernels, 15);
}

TEST(EmulatorAgreement, OtherTypesLayoutsAndPaths) {
  for (const Case &tested :
       {Case{"matmul", "M=200,N=144,K=176,dtype=fp16", "BLOCK_M=64,BLOCK_N=64"},
        {"matmul", "M=67,N=45,K=83,trans_b=1", "BLOCK_M=32,BLOCK_N=32,num_warps=2"},
        {"attention", "heads=2,seq_len=200,causal=True", "BLOCK_M=64,BLOCK_N=32"},
        {"softmax", "rows=9,cols=1000", "ROWS=2,BLOCK=1024"},
        {"softmax", "rows=9,cols=1000", "ROWS=1,BLOCK=256"},
        {"paged_decode", "sequences=5,shortest=1,longest=300,kv_heads=2,head_dim=64,page=8",
         "BLOCK_N=32,num_stages=2"},
        {"moe_gemm", "tokens=50,experts=6,top_k=3,N=80,K=144", "BLOCK_M=16,BLOCK_N=32"},
        {"moe_gemm", "tokens=2,experts=16,N=128,K=256", "GROUP_M=1"},
        {"axpy", "n=10007"},
        {"row_sum", "rows=5,cols=3000"}})
    expectAgreement(tested);
}

TEST(EmulatorAgreement, RaggedRows) {
  TestCall call = TestCall::ofSource(R"(
def gram(out, x, edges):
    begin, end = tl.load(edges + tl.program_id(1)), tl.load(edges + tl.program_id(1) + 1)
    i, d = tl.arange(0, 64)[:, None], tl.arange(0, 32)[None, :]
    first = begin + tl.program_id(0) * 64
    if first < end:
        own = tl.load(x + (first + i) * 32 + d, mask=first + i < end, other=0.0)
        acc = tl.zeros((64, 64), tl.float32)
        for start in range(begin, end, 64):
            other = tl.load(x + (start + i) * 32 + d, mask=start + i < end, other=0.0)
            acc += tl.dot(own, tl.trans(other))
        tl.store(out + (first + i) * 64 + tl.trans(i), acc, mask=first + i < end))");
  call.floats(400 * 64).floats(400 * 32).indices({0, 190, 190, 193, 257, 400}).over(3, 5);
  EXPECT_EQ(expectAgreement(call), 2 * 32 * (190 * 190 + 3 * 3 + 64 * 64 + 143 * 143));
}

TEST(EmulatorAgreement, SparseBlocks) {
  TestCall call = TestCall::ofSource(R"(
def sparse_product(out, blocks, x, starts, columns):
    i = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    row = tl.program_id(0)
    acc = tl.zeros((64, 64), tl.float32)
    for entry in range(tl.load(starts + row), tl.load(starts + row + 1)):
        right = tl.load(x + tl.load(columns + entry) * 4096 + i)
        acc += tl.dot(tl.load(blocks + entry * 4096 + i), right)
    tl.store(out + row * 4096 + i, acc))");
  call.floats(4 * 4096).floats(9 * 4096).floats(6 * 4096).indices({0, 5, 5, 6, 9});
  call.indices({0, 1, 2, 4, 5, 2, 0, 2, 5}).over(4);
  EXPECT_EQ(expectAgreement(call), 9 * 2 * 64 * 64 * 64);
}

} // namespace
} // namespace ridge::autotune
