#include "autotune/device/GpuQuery.h"

#include "autotune/device/Cards.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::autotune {

/// Cards of one architecture differ by a factor of two in what their tensor cores do in a clock.
static constexpr double kUnknownCardHeadroom = 2;
/// A card may boost past the clock that its driver reports.
static constexpr double kBoostHeadroom = 1.2;

/// The built-in card with the same architecture and model, and of those the nearest in size.
static std::optional<DeviceDescription> findSameModel(const cuda::DeviceProperties &gpu) {
  llvm::SmallVector<llvm::StringRef> words;
  std::string product = llvm::StringRef(gpu.name).lower();
  llvm::SplitString(product, words, " -");

  std::optional<DeviceDescription> best;
  auto getDistance = [&](const DeviceDescription &card) {
    return std::abs(card.units - gpu.numSms);
  };
  for (const std::string &name : getCardNames()) {
    llvm::StringRef model = name;
    model.consume_front("rtx-");
    if (!llvm::is_contained(words, model.split('-').first))
      continue;
    DeviceDescription card = *findCard(name);
    if (card.target.computeCapability == gpu.computeCapability &&
        (!best || getDistance(card) < getDistance(*best)))
      best = card;
  }
  return best;
}

DeviceDescription describeGpu(const cuda::DeviceProperties &gpu) {
  std::optional<DeviceDescription> same = findSameModel(gpu);
  DeviceDescription device = same ? *same : getTypicalCard(gpu.computeCapability);
  device.source =
      llvm::formatv("CUDA driver {0}; rates of one SM as on {1}", gpu.driverVersion, device.name);
  device.product = gpu.name;
  device.headroom = std::max(device.headroom, same ? 1 : kUnknownCardHeadroom * kBoostHeadroom);

  double clockHz = gpu.clockHz > 0 ? gpu.clockHz : device.clockHz;
  double scale = gpu.numSms * clockHz / (device.units * device.clockHz);
  for (Pipe pipe : kAllPipes)
    device.peak[pipe] *= scale;
  device.units = gpu.numSms;
  device.clockHz = clockHz;
  device.sm.maxPrograms = gpu.maxBlocksPerSm;
  device.sm.maxWarps = gpu.maxThreadsPerSm / 32;
  device.sm.registers = gpu.registersPerSm;
  device.sm.sharedBytes = gpu.sharedBytesPerSm;
  device.sm.maxSharedBytesPerProgram = gpu.maxSharedBytesPerBlock;

  double shared = device.findLevel("shared")->bandwidth * scale;
  double l2 = device.findLevel("l2")->bandwidth * scale;
  double dram = 2 * gpu.memoryClockHz * gpu.memoryBusBits / 8;
  if (dram <= 0)
    dram = device.dram().bandwidth;
  device.memory = {
      {"shared", 1.0 * gpu.sharedBytesPerSm * gpu.numSms, shared, shared / gpu.numSms, true},
      {"l2", 1.0 * gpu.l2Bytes, l2, l2},
      {"dram", 0, dram, dram}};
  return device;
}

/// Each of a program's 128 threads copies 16 bytes.
static constexpr int64_t kCopyBytesPerProgram = 128 * 16;
static constexpr llvm::StringLiteral kCopyKernel = R"(.version 7.0
.target sm_80
.address_size 64
.visible .entry copy(.param .u64 to, .param .u64 from) {
  .reg .b32 %r<6>;
  .reg .b64 %rd<3>;
  mov.u32 %r0, %ctaid.x;
  mov.u32 %r1, %tid.x;
  mad.lo.u32 %r0, %r0, 128, %r1;
  mul.wide.u32 %rd0, %r0, 16;
  ld.param.u64 %rd1, [to];
  ld.param.u64 %rd2, [from];
  add.u64 %rd1, %rd1, %rd0;
  add.u64 %rd2, %rd2, %rd0;
  ld.global.v4.b32 {%r2, %r3, %r4, %r5}, [%rd2];
  st.global.v4.b32 [%rd1], {%r2, %r3, %r4, %r5};
  ret;
}
)";

void calibrateGpu(Device &gpu, DeviceDescription &device) {
  static constexpr int kRepeats = 5;
  static constexpr double kL2Multiple = 4;
  KernelParameter pointer = {.isPointer = true, .isWritten = true};
  std::unique_ptr<Executable> copy = gpu.load({.entry = "copy",
                                               .target = gpu.target(),
                                               .parameters = {pointer, pointer},
                                               .code = kCopyKernel.str(),
                                               .numWarps = 4});
  auto programs = static_cast<int32_t>(
      std::ceil(kL2Multiple * device.findLevel("l2")->capacity / kCopyBytesPerProgram));
  double bytes = 1.0 * programs * kCopyBytesPerProgram;
  std::unique_ptr<Buffer> to = gpu.allocate(bytes), from = gpu.allocate(bytes);
  std::array arguments = {to->argument(), from->argument()};
  auto getBestTime = [&](int32_t size) {
    double best = HUGE_VAL;
    for (int repeat = 0; repeat < kRepeats; ++repeat)
      best = std::min(best, copy->time({{{size, 1, 1}}, arguments}));
    return best;
  };

  device.launchSeconds = getBestTime(1);
  double seconds = getBestTime(programs) - device.launchSeconds;
  if (seconds > 0)
    device.costs.dramEfficiency = std::min(2 * bytes / seconds / device.dram().bandwidth, 1.0);
  device.target = gpu.target();
  device.isCalibrated = true;
}

} // namespace ridge::autotune
