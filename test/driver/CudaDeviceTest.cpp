// The CUDA device against the stand-in driver, which refuses whatever the real one may refuse.

#include "lib/cuda/CudaDevice.h"

#include "test/driver/StandInMachine.h"

#include <gmock/gmock.h>

#include <numeric>
#include <thread>

namespace ridge::cuda {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int kThreads = 64;
/// Two blocks of two warps each run 14 instructions, the return included.
constexpr double kKernelSeconds = 2 * 2 * 14 * standin::kSecondsPerInstruction;

/// `data[i] += step`, by way of the last word of dynamic shared memory that each thread can get.
constexpr const char *kAddStep = R"(
.version 8.0
.target sm_80
.address_size 64
.extern .shared .align 16 .b8 scratch[];
.visible .entry add_step(.param .u64 data, .param .u32 step) .maxntid 128 {
  .reg .b32 %r<8>;
  .reg .b64 %rd<2>;
  ld.param.u64 %rd0, [data];
  ld.param.u32 %r0, [step];
  mov.u32 %r1, %tid.x;
  mov.u32 %r2, %ctaid.x;
  mad.lo.s32 %r2, %r2, 64, %r1;
  mad.wide.s32 %rd1, %r2, 4, %rd0;
  mov.u32 %r3, scratch;
  mov.u32 %r4, %dynamic_smem_size;
  add.s32 %r3, %r3, %r4;
  mad.lo.s32 %r3, %r1, -4, %r3;
  st.shared.u32 [%r3-4], %r0;
  ld.shared.u32 %r5, [%r3-4];
  red.global.add.u32 [%rd1], %r5;
})";

CompiledKernel makeKernel(int64_t sharedBytes = 4 * kThreads) {
  return {.entry = "add_step",
          .target = Target::parse("sm_80"),
          .parameters = {{"data", ElementType::I32, true, true}, {"step"}},
          .code = kAddStep,
          .numWarps = kThreads / 32,
          .scratchBytes = sharedBytes};
}

CUcontext getCurrentContext() {
  CUcontext context = nullptr;
  EXPECT_EQ(cuCtxGetCurrent(&context), CUDA_SUCCESS);
  return context;
}

class Entered {
public:
  explicit Entered(CUcontext context) : context(context) { cuCtxPushCurrent(context); }
  ~Entered() { cuCtxPopCurrent(&context); }

  CUcontext context;
};

class CudaDevice : public testing::Test {
protected:
  using Values = std::vector<int32_t>;

  static Values counting(int32_t first) {
    Values values(2 * kThreads);
    std::iota(values.begin(), values.end(), first);
    return values;
  }

  Values readBack() const {
    Values values(2 * kThreads);
    buffer->read(values.data());
    return values;
  }

  void SetUp() override { buffer->write(counting(0).data()); }

  std::unique_ptr<Device> device = openDevice(0);
  std::unique_ptr<Buffer> buffer = device->allocate(2 * kThreads * sizeof(int32_t));
  std::array<Argument, 2> arguments = {buffer->argument(), Argument{5}};
  Launch launch{{{2, 1, 1}}, arguments};
};

TEST_F(CudaDevice, DescribesEachGpu) {
  EXPECT_EQ(countDevices(), 2);
  EXPECT_EQ(device->name(), "cuda:0");
  EXPECT_EQ(device->target().str(), "sm_80");
  EXPECT_EQ(openDevice(1)->target().str(), "sm_90");
  DeviceProperties properties = queryDevice(1);
  EXPECT_EQ(properties.name, "Stand-in sm_90");
  EXPECT_EQ(properties.numSms, 132);
  EXPECT_EQ(properties.driverVersion, 12040);
  EXPECT_EQ(properties.clockHz, 1.41e9);
  EXPECT_EQ(properties.maxSharedBytesPerBlock, 227 * 1024);
  EXPECT_THAT([] { openDevice(2); },
              ThrowsMessage<Error>(HasSubstr("no GPU 2: this machine has 2")));
}

TEST_F(CudaDevice, RunsAKernelAndLeavesTheThreadWithoutAContext) {
  device->load(makeKernel())->launch(launch);
  EXPECT_EQ(readBack(), counting(5));
  EXPECT_EQ(getCurrentContext(), nullptr);
}

TEST_F(CudaDevice, GivesZeroedMemoryOfAnySize) {
  buffer = device->allocate(buffer->size());
  EXPECT_THAT(readBack(), testing::Each(0));
  EXPECT_EQ(device->allocate(0)->size(), 0u);
  EXPECT_THAT([&] { device->allocate(size_t{1} << 40); },
              ThrowsMessage<Error>(HasSubstr("out of memory")));
}

TEST_F(CudaDevice, AsksForSharedMemoryBeyondTheDefault) {
  device->load(makeKernel(48 * 1024 + 4))->launch(launch);
  device->load(makeKernel(163 * 1024))->launch(launch);
  EXPECT_EQ(readBack(), counting(10));
  EXPECT_THROW(device->load(makeKernel(163 * 1024 + 4)), OutOfResources);
}

TEST_F(CudaDevice, RefusesMoreThreadsThanTheKernelCanHave) {
  CompiledKernel kernel = makeKernel();
  kernel.numWarps = 8;
  EXPECT_THROW(device->load(kernel), OutOfResources);
}

TEST_F(CudaDevice, ChecksTheGrid) {
  std::unique_ptr<Executable> executable = device->load(makeKernel());
  executable->launch({{{2, 0, 1}}, arguments});
  EXPECT_THAT([&] { executable->launch({{{1, 65536, 1}}, arguments}); },
              ThrowsMessage<OutOfResources>(HasSubstr("axis 1")));
  EXPECT_EQ(readBack(), counting(0));
}

TEST_F(CudaDevice, ShowsTheLogOfAFailedCompilation) {
  CompiledKernel kernel = makeKernel();
  kernel.code.replace(kernel.code.find("red.global"), 3, "rot");
  EXPECT_THAT(
      [&] { device->load(kernel); },
      ThrowsMessage<Error>(AllOf(HasSubstr("CUDA_ERROR_INVALID_PTX"), HasSubstr("rot.global"))));
}

TEST_F(CudaDevice, TimesOnlyTheKernel) {
  EXPECT_NEAR(device->load(makeKernel())->time(launch), kKernelSeconds, 1e-9);
  EXPECT_EQ(readBack(), counting(5));
  EXPECT_NEAR(timeWarm(*device->load(makeKernel()), launch), kKernelSeconds, 1e-9);
  EXPECT_EQ(readBack(), counting(10));
}

TEST_F(CudaDevice, FollowsTheCallersContextAndStream) {
  std::unique_ptr<Executable> executable = device->load(makeKernel());
  Entered own(standInCreateContext(0));
  CUstream stream = nullptr;
  ASSERT_EQ(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), CUDA_SUCCESS);
  launch.stream = stream;

  buffer->write(counting(100).data());
  EXPECT_NEAR(executable->time(launch), kKernelSeconds, 1e-9);
  executable->launch(launch);
  EXPECT_EQ(readBack(), counting(110));
  EXPECT_EQ(getCurrentContext(), own.context);
}

TEST_F(CudaDevice, LeavesAContextOnAnotherGpuAlone) {
  Entered other(standInCreateContext(1));
  device->load(makeKernel())->launch(launch);
  EXPECT_EQ(readBack(), counting(5));
  EXPECT_EQ(getCurrentContext(), other.context);
}

TEST_F(CudaDevice, LaunchesFromAnyThread) {
  std::unique_ptr<Executable> executable = device->load(makeKernel());
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; ++i)
    threads.emplace_back([&] { executable->launch(launch); });
  for (std::thread &thread : threads)
    thread.join();
  EXPECT_EQ(readBack(), counting(20));
}

TEST_F(CudaDevice, GivesEverythingBackInAnyOrder) {
  std::unique_ptr<Executable> executable = device->load(makeKernel());
  device.reset();
  executable->time(launch);
  EXPECT_GT(standInCountObjects(), 0u);
  executable.reset();
  buffer.reset();
  EXPECT_EQ(standInCountObjects(), 0u);
}

TEST_F(CudaDevice, ReportsAFaultOnceAndThenThatCudaIsUnusable) {
  auto runPastTheEnd = [&] {
    device->load(makeKernel())->launch({{{3, 1, 1}}, arguments});
    for (int attempt = 0; attempt < 2; ++attempt) {
      try {
        readBack();
      } catch (const KernelFault &fault) {
        llvm::errs() << "fault: " << fault.what() << "\n";
      } catch (const Error &error) {
        llvm::errs() << "error: " << error.what() << "\n";
      }
    }
    std::_Exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(runPastTheEnd(), testing::ExitedWithCode(0),
              "fault: .*CUDA_ERROR_ILLEGAL_ADDRESS.*error: .*unusable");
}

TEST_F(CudaDevice, SaysThatATrapMayBeAnAssertion) {
  auto trap = [&] {
    CompiledKernel kernel = makeKernel();
    kernel.code.insert(kernel.code.rfind('}'), "trap;");
    device->load(kernel)->launch(launch);
    try {
      readBack();
    } catch (const KernelFault &fault) {
      llvm::errs() << "fault: " << fault.what() << "\n";
    }
    std::_Exit(0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(trap(), testing::ExitedWithCode(0),
              "fault: .*LAUNCH_FAILED.*tl.device_assert.*emu:sm_90.*--disable wgmma");
}

} // namespace
} // namespace ridge::cuda
