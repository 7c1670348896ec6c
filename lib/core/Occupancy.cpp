#include "lib/core/Occupancy.h"

#include "llvm/Support/MathExtras.h"

namespace ridge {

/// The registers that the warps of one partition share, counted for one lane.
static int getLaneRegisters(const SmLimits &sm) {
  return sm.registers / sm.partitions / sm.warpSize;
}

Occupancy computeOccupancy(const SmLimits &sm, int numWarps, int registersPerThread,
                           int64_t sharedBytes, int tensorMemoryColumns) {
  Occupancy result = {sm.maxPrograms, "programs"};
  auto limitBy = [&](int64_t programs, llvm::StringRef limit) {
    if (programs < result.programs)
      result = {static_cast<int>(programs), limit};
  };

  limitBy(sm.maxWarps / numWarps, "warps");

  int held = llvm::alignTo(std::max(registersPerThread, 1), sm.registerGrain);
  int warps = sm.partitions * (getLaneRegisters(sm) / held);
  limitBy(registersPerThread > sm.maxRegistersPerThread ? 0 : warps / numWarps, "registers");

  int64_t granted = llvm::alignTo(sharedBytes + sm.reservedSharedBytes, sm.sharedGrain);
  limitBy(sharedBytes > sm.maxSharedBytesPerProgram ? 0 : sm.sharedBytes / granted,
          "shared memory");
  if (tensorMemoryColumns)
    limitBy(sm.tensorMemoryColumns / tensorMemoryColumns, "tensor memory");
  return result;
}

int getRegisterLimit(const SmLimits &sm, int numWarps) {
  int share = getLaneRegisters(sm) / llvm::divideCeil(numWarps, sm.partitions);
  return std::min<int>(sm.maxRegistersPerThread, llvm::alignDown(share, sm.registerGrain));
}

} // namespace ridge
