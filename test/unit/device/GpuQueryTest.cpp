#include "autotune/device/GpuQuery.h"

#include "autotune/device/Cards.h"

#include <gtest/gtest.h>

namespace ridge::autotune {
namespace {

const cuda::DeviceProperties kH100 = {.name = "NVIDIA H100 80GB HBM3",
                                      .computeCapability = 90,
                                      .numSms = 132,
                                      .clockHz = 1980e6,
                                      .memoryClockHz = 2619e6,
                                      .memoryBusBits = 5120,
                                      .l2Bytes = 50 << 20,
                                      .sharedBytesPerSm = 228 << 10,
                                      .maxSharedBytesPerBlock = 227 << 10,
                                      .registersPerSm = 65536,
                                      .maxThreadsPerSm = 2048,
                                      .maxBlocksPerSm = 32};

TEST(GpuQuery, AKnownCardGetsItsDatasheet) {
  DeviceDescription gpu = describeGpu(kH100);
  EXPECT_DOUBLE_EQ(gpu.peak[Pipe::TensorBF16], 989.4e12);
  EXPECT_NEAR(gpu.dram().bandwidth, 3350e9, 5e9);
  EXPECT_EQ(gpu.sm.maxWarps, 64);
  EXPECT_TRUE(gpu.findLevel("shared")->isPrivate);
  EXPECT_EQ(gpu.findLevel("shared")->readBandwidth, 0);
  EXPECT_NEAR(gpu.headroom, 1.98 / 1.83, 0.002);
}

TEST(GpuQuery, NoCardCanBeatItsBoundAtItsTopClock) {
  // The FLOPs of dense fp16 that an SM does in a clock, from NVIDIA's architecture papers.
  const std::map<int, double> perClock = {
      {80, 2048}, {86, 1024}, {89, 1024}, {90, 4096}, {100, 8192}};
  for (const std::string &name : getCardNames()) {
    DeviceDescription card = *findCard(name);
    double fastest = card.units * card.clockHz * perClock.at(card.target.computeCapability);
    double rated = std::max(card.peak[Pipe::TensorF16], card.peak[Pipe::TensorF16Acc16]);
    // Datasheets round to three digits.
    EXPECT_GE(rated * card.headroom * 1.002, fastest) << name;
  }
}

TEST(GpuQuery, ABlackwellUltraCannotBeatItsBound) {
  cuda::DeviceProperties b300 = kH100;
  b300.name = "NVIDIA B300";
  b300.computeCapability = 103;
  DeviceDescription gpu = describeGpu(b300);
  // Like a B200's, each SM does 8192 FLOPs of dense fp16 in a clock.
  EXPECT_GE(gpu.peak[Pipe::TensorF16] * gpu.headroom, 8192 * b300.numSms * b300.clockHz);
}

TEST(GpuQuery, AnUnknownCardIsScaledAndItsBoundsAreLoose) {
  cuda::DeviceProperties half = kH100;
  half.name = "NVIDIA H20";
  half.numSms = 66;
  DeviceDescription gpu = describeGpu(half);
  EXPECT_EQ(gpu.units, 66);
  EXPECT_DOUBLE_EQ(gpu.peak[Pipe::F32], 66.9e12 / 2);
  EXPECT_GE(gpu.headroom, 2);
}

} // namespace
} // namespace ridge::autotune
