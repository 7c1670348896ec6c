#include "autotune/device/GpuCalibration.h"

#include "autotune/device/Cards.h"
#include "autotune/device/DeviceFile.h"
#include "lib/emulator/EmulatorDevice.h"

#include <gtest/gtest.h>

namespace ridge::autotune {
namespace {

constexpr double kLaunchSeconds = 0.06, kFlopRate = 3e9, kTensorRate = 7e9, kByteRate = 2e8;

/// The emulator, with times made from what it counts at the rates above.
class CountingGpu final : public Device {
public:
  explicit CountingGpu(Target target) : emulated(emulator::openDevice(target)) {}

  std::string name() const override { return "counting"; }
  Target target() const override { return emulated->target(); }
  bool hasMeaningfulTimes() const override { return true; }
  std::unique_ptr<Executable> load(const CompiledKernel &kernel) override {
    return std::make_unique<Kernel>(emulated->load(kernel));
  }

private:
  struct Kernel final : Executable {
    explicit Kernel(std::unique_ptr<Executable> emulated) : emulated(std::move(emulated)) {}

    void launch(const Launch &launch) override { emulated->launch(launch); }
    double time(const Launch &timed) override {
      launch(timed);
      const emulator::Counters &total = emulator::lastProfile(*emulated)->total;
      return kLaunchSeconds + (total.flops - total.tensorFlops) / kFlopRate +
             total.tensorFlops / kTensorRate +
             (total.globalBytesLoaded + total.globalBytesStored) / kByteRate;
    }

    std::unique_ptr<Executable> emulated;
  };

  std::unique_ptr<Device> emulated;
};

DeviceDescription shrink(llvm::StringRef card) {
  DeviceDescription device = *findCard(card);
  device.units = 1;
  device.memory[1].capacity = 100'000;
  device.memory[2].bandwidth = 2 * kByteRate;
  return device;
}

TEST(GpuCalibration, FindsTheCostOfALaunchAndTheShareOfDram) {
  DeviceDescription device = shrink("a100-sxm-80gb");
  CountingGpu gpu(device.target);
  calibrateGpu(gpu, device);
  EXPECT_NEAR(device.launchSeconds, kLaunchSeconds, 1e-4);
  EXPECT_NEAR(device.costs.dramEfficiency, 0.5, 0.01);
}

TEST(GpuCalibration, FindsTheRatesOfAKnownMachineAndKeepsThemInTheFile) {
  for (const char *card : {"a100-sxm-80gb", "h100-sxm"}) {
    DeviceDescription device = shrink(card);
    CountingGpu gpu(device.target);
    device.attained = measureAttainedRates(gpu, device);
    AttainedRates rates = *parseDeviceFile(writeDeviceFile(device), card).attained;

    for (Pipe pipe : {Pipe::F32, Pipe::F64})
      EXPECT_NEAR(rates.peak[pipe] / kFlopRate, 1, 0.01) << toString(pipe).str();
    for (Pipe pipe : {Pipe::TensorF16, Pipe::TensorBF16, Pipe::TensorTF32, Pipe::TensorI8})
      EXPECT_NEAR(rates.peak[pipe] / kTensorRate, 1, 0.05) << toString(pipe).str();
    EXPECT_EQ(rates.peak[Pipe::TensorF8] > 0, device.peak[Pipe::TensorF8] > 0);
    for (AttainedRates::Level level : {rates.l2, rates.dram}) {
      EXPECT_NEAR(level.bandwidth / kByteRate, 1, 0.01);
      EXPECT_NEAR(level.unitBandwidth / kByteRate, 1, 0.01);
    }
  }
}

} // namespace
} // namespace ridge::autotune
