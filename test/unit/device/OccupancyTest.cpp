#include "autotune/device/Cards.h"
#include "lib/core/GpuArchitecture.h"

#include <gtest/gtest.h>

#if __has_include(<cuda_occupancy.h>)
#include <cuda_occupancy.h>
#define RIDGE_HAS_CUDA_OCCUPANCY
#endif

namespace ridge::autotune {
namespace {

TEST(Occupancy, CardsHaveTheLimitsOfTheirTargets) {
  auto list = [](const SmLimits &sm) {
    return std::tuple(sm.maxPrograms, sm.maxWarps, sm.registers, sm.maxRegistersPerThread,
                      sm.sharedBytes, sm.maxSharedBytesPerProgram);
  };
  for (const std::string &name : getCardNames()) {
    DeviceDescription card = *findCard(name);
    EXPECT_EQ(list(card.sm), list(GpuArchitecture::of(card.target).sm)) << name;
  }
}

TEST(Occupancy, GrantsRegistersInBlocks) {
  SmLimits sm = findCard("a100-sxm-80gb")->sm;
  EXPECT_EQ(computeOccupancy(sm, 4, 168, 0).programs, 3);
  EXPECT_EQ(computeOccupancy(sm, 4, 169, 0).programs, 2);
  EXPECT_EQ(computeOccupancy(sm, 4, 169, 0).limit, "registers");
  EXPECT_EQ(computeOccupancy(sm, 4, 32, 96 << 10).limit, "shared memory");
  EXPECT_EQ(computeOccupancy(sm, 4, 32, 0, /*tensorMemoryColumns=*/256).programs, 2);
}

TEST(Occupancy, RegisterLimitIsTheMostThatLaunches) {
  SmLimits sm = findCard("h100-sxm")->sm;
  for (int warps = 1; warps <= 32; warps *= 2) {
    int limit = getRegisterLimit(sm, warps);
    EXPECT_GE(computeOccupancy(sm, warps, limit, 0).programs, 1) << warps;
    EXPECT_EQ(computeOccupancy(sm, warps, limit + 1, 0).programs, 0) << warps;
  }
}

#ifdef RIDGE_HAS_CUDA_OCCUPANCY
int askCuda(const DeviceDescription &card, int warps, int registers, int64_t sharedBytes) {
  cudaOccDeviceProp device;
  device.computeMajor = card.target.computeCapability / 10;
  device.computeMinor = card.target.computeCapability % 10;
  device.maxThreadsPerBlock = 1024;
  device.maxThreadsPerMultiprocessor = card.sm.maxWarps * 32;
  device.regsPerBlock = device.regsPerMultiprocessor = card.sm.registers;
  device.warpSize = 32;
  device.sharedMemPerBlock = 48 << 10;
  device.sharedMemPerMultiprocessor = card.sm.sharedBytes;
  device.numSms = card.units;
  device.sharedMemPerBlockOptin = card.sm.maxSharedBytesPerProgram;
  device.reservedSharedMemPerBlock = 1024;

  cudaOccFuncAttributes function;
  function.maxThreadsPerBlock = 1024;
  function.numRegs = registers;
  function.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  function.maxDynamicSharedSizeBytes = card.sm.maxSharedBytesPerProgram;
  function.numBlockBarriers = 1;

  cudaOccDeviceState state;
  cudaOccResult result;
  EXPECT_EQ(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &device, &function, &state, warps * 32,
                                                    sharedBytes),
            CUDA_OCC_SUCCESS);
  return result.activeBlocksPerMultiprocessor;
}

TEST(Occupancy, AgreesWithCuda) {
  for (const std::string &name : getCardNames()) {
    DeviceDescription card = *findCard(name);
    std::vector<int64_t> sizes = {card.sm.maxSharedBytesPerProgram,
                                  card.sm.maxSharedBytesPerProgram + 1};
    for (int64_t bytes = 0; bytes < 240'000; bytes += 1 + bytes / 9)
      sizes.push_back(bytes);
    for (int warps = 1; warps <= 32; warps *= 2)
      for (int registers = 1; registers <= 255; ++registers)
        for (int64_t bytes : sizes)
          ASSERT_EQ(computeOccupancy(card.sm, warps, registers, bytes).programs,
                    askCuda(card, warps, registers, bytes))
              << name << ", " << warps << " warps, " << registers << " registers, " << bytes;
  }
}
#else
TEST(Occupancy, AgreesWithCuda) { GTEST_SKIP() << "needs the CUDA Toolkit's cuda_occupancy.h"; }
#endif

} // namespace
} // namespace ridge::autotune
