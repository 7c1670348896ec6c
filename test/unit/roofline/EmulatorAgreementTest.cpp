// The counts come from the IR, and the emulator's counters from running the PTX made of it.

#include "autotune/roofline/WorkCounts.h"
#include "autotune/search/Problem.h"
#include "lib/emulator/EmulatorDevice.h"

#include <gtest/gtest.h>

namespace ridge::autotune {
namespace {

struct Case {
  const char *kernel, *sizes, *config;
};

class EmulatorAgreement : public testing::TestWithParam<Case> {};

TEST_P(EmulatorAgreement, TensorFlopsAndRequestedBytes) {
  constexpr double kTolerance = 0.02;
  auto [name, sizes, config] = GetParam();
  for (const char *targetName : {"sm_80", "sm_90"}) {
    SCOPED_TRACE(llvm::formatv("{0}, {1}, {2} on {3}", name, sizes, config, targetName).str());
    std::unique_ptr<Device> device = emulator::openDevice(Target::parse(targetName));
    auto problem = search::Problem::load(llvm::formatv("kernels/{0}.py", name), "", "",
                                         search::Config::parse(sizes), /*isGpu=*/true);
    problem.allocate(*device);
    search::Call call = problem.bind(problem.getDefaultConfig(search::Config::parse(config))).call;
    call.options.target = device->target();
    Launch launch = {call.grid, call.arguments};

    KernelModule kernel(*problem.kernel(), call.signature);
    WorkCounts counts = countWork(kernel, launch);
    std::unique_ptr<Executable> executable = device->load(kernel.compile(call.options));
    executable->launch(launch);
    const emulator::Counters &seen = emulator::lastProfile(*executable)->total;

    double tensorFlops = 0;
    for (Pipe pipe : llvm::make_filter_range(kAllPipes, isTensor))
      tensorFlops += counts.issued[pipe].expected;
    EXPECT_NEAR(tensorFlops, seen.tensorFlops, kTolerance * seen.tensorFlops);
    EXPECT_NEAR(counts.loadedBytes.expected, seen.globalBytesLoaded,
                kTolerance * seen.globalBytesLoaded);
    EXPECT_NEAR(counts.storedBytes.expected, seen.globalBytesStored,
                kTolerance * seen.globalBytesStored);
  }
}

INSTANTIATE_TEST_SUITE_P(
    ShippedKernels, EmulatorAgreement,
    testing::Values(Case{"matmul", "M=200,N=144,K=176,dtype=fp16", "BLOCK_M=64,BLOCK_N=64"},
                    Case{"matmul", "M=67,N=45,K=83,trans_b=1", "BLOCK_M=32,BLOCK_N=32,num_warps=2"},
                    Case{"attention", "heads=2,seq_len=200,causal=True", "BLOCK_M=64,BLOCK_N=32"},
                    Case{"softmax", "rows=9,cols=1000", "ROWS=2,BLOCK=1024"},
                    Case{"softmax", "rows=9,cols=1000", "ROWS=1,BLOCK=256"},
                    Case{"axpy", "n=10007", ""}, Case{"layer_norm", "rows=5,cols=1000", ""},
                    Case{"row_sum", "rows=5,cols=3000", ""},
                    Case{"stencil7", "nx=70,ny=19,nz=5", ""}));

} // namespace
} // namespace ridge::autotune
