#include "autotune/device/Catalogue.h"
#include "lib/runtime/CacheFolder.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/FileSystem.h"

#include <gtest/gtest.h>

namespace ridge::autotune {
namespace {

/// Gives each test an empty cache folder.
class CpuCalibration : public testing::Test {
  void SetUp() override {
    if (const char *current = std::getenv("RIDGE_CACHE_DIR"))
      previous = current;
    ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("ridge-calibration", folder));
    setenv("RIDGE_CACHE_DIR", folder.c_str(), 1);
  }

  void TearDown() override {
    std::filesystem::remove_all(folder.c_str());
    previous ? setenv("RIDGE_CACHE_DIR", previous->c_str(), 1) : unsetenv("RIDGE_CACHE_DIR");
  }

  std::optional<std::string> previous;
  llvm::SmallString<128> folder;
};

TEST_F(CpuCalibration, IsMeasuredOnceAndAgainOnlyIfDamaged) {
  EXPECT_TRUE(needsCalibration("cpu"));
  DeviceDescription cpu = describeDevice("cpu");
  EXPECT_TRUE(cpu.isCalibrated);
  EXPECT_EQ(cpu.units, static_cast<int>(numThreads()));
  EXPECT_EQ(cpu.headroom, 1.25);
  EXPECT_EQ(cpu.memory.front().name, "l1");
  EXPECT_EQ(cpu.dram().name, "dram");

  // No two measurements give the same digits.
  EXPECT_FALSE(needsCalibration("cpu"));
  EXPECT_EQ(toJSON(describeDevice("cpu")), toJSON(cpu));
  EXPECT_TRUE(needsCalibration("cpu:avx2"));

  for (const auto &file : std::filesystem::directory_iterator(getCacheFolder() / "calibration"))
    std::filesystem::resize_file(file, 40);
  EXPECT_TRUE(needsCalibration("cpu"));
}

} // namespace
} // namespace ridge::autotune
