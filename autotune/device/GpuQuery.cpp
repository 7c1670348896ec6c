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
  device.sm.maxWarps = gpu.maxThreadsPerSm / device.sm.warpSize;
  device.sm.registers = gpu.registersPerSm;
  device.sm.sharedBytes = gpu.sharedBytesPerSm;
  device.sm.maxSharedBytesPerProgram = gpu.maxSharedBytesPerBlock;

  double shared = device.findLevel("shared")->bandwidth * scale;
  double l2 = device.findLevel("l2")->bandwidth * scale;
  double dram = 2 * gpu.memoryClockHz * gpu.memoryBusBits / 8;
  if (dram <= 0)
    dram = device.dram().bandwidth;
  device.memory = {{"shared", 1.0 * gpu.sharedBytesPerSm * gpu.numSms, shared, shared / gpu.numSms},
                   {"l2", 1.0 * gpu.l2Bytes, l2, l2},
                   {"dram", 0, dram, dram}};
  device.memory.front().isPrivate = true;
  return device;
}

} // namespace ridge::autotune
