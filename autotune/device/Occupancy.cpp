#include "autotune/device/Occupancy.h"

#include "dialect/layout/Layout.h"

#include "llvm/Support/MathExtras.h"

namespace ridge::autotune {

static constexpr int kWarpSize = layout::kWarpSize;
/// Each quarter of an SM has its own registers, and grants them to whole warps in blocks.
static constexpr int kQuarters = 4;
static constexpr int kRegisterBlock = 256;
static constexpr int kSharedBlock = 128;
/// The driver keeps this much shared memory for itself in every program.
static constexpr int kReservedSharedBytes = 1024;

Occupancy computeOccupancy(const SmLimits &sm, int numWarps, int registersPerThread,
                           int64_t sharedBytes) {
  Occupancy result = {sm.maxPrograms, "programs"};
  auto limitBy = [&](int64_t programs, llvm::StringRef limit) {
    if (programs < result.programs)
      result = {static_cast<int>(programs), limit};
  };

  limitBy(sm.maxWarps / numWarps, "warps");

  int warpRegisters = llvm::alignTo(std::max(registersPerThread, 1) * kWarpSize, kRegisterBlock);
  int warps = kQuarters * (sm.registers / kQuarters / warpRegisters);
  limitBy(registersPerThread > sm.maxRegistersPerThread ? 0 : warps / numWarps, "registers");

  int64_t granted = llvm::alignTo(sharedBytes + kReservedSharedBytes, kSharedBlock);
  limitBy(sharedBytes > sm.maxSharedBytesPerProgram ? 0 : sm.sharedBytes / granted,
          "shared memory");
  return result;
}

int getRegisterLimit(const SmLimits &sm, int numWarps) {
  int warpsInQuarter = llvm::divideCeil(numWarps, kQuarters);
  int warpRegisters = llvm::alignDown(sm.registers / kQuarters / warpsInQuarter, kRegisterBlock);
  return std::min(sm.maxRegistersPerThread, warpRegisters / kWarpSize);
}

} // namespace ridge::autotune
