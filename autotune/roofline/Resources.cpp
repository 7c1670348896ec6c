#include "autotune/roofline/Resources.h"

#include "autotune/device/Cards.h"
#include "lib/compiler/KernelModule.h"
#include "lib/core/Error.h"
#include "lib/emulator/Launch.h"
#include "lib/gpu/ResourcePlanner.h"

namespace ridge::autotune {

static constexpr int kRegisterBytes = 4;

static SmLimits getLimits(const Target &target) {
  SmLimits sm = getTypicalCard(target.computeCapability).sm;
  // The card may be of a neighbouring architecture, and those differ in their shared memory.
  int64_t extra = emulator::maxSharedBytes(target.computeCapability) - sm.maxSharedBytesPerProgram;
  sm.maxSharedBytesPerProgram += extra;
  sm.sharedBytes += extra;
  return sm;
}

void checkLaunchable(const CompiledKernel &kernel) {
  int64_t limit = emulator::maxSharedBytes(kernel.target.computeCapability);
  if (kernel.scratchBytes > limit)
    throw Error(llvm::formatv("'{0}' cannot launch on {1}: it needs {2} bytes of shared memory and "
                              "the limit is {3}; use smaller blocks or fewer stages",
                              kernel.entry, kernel.target.str(), kernel.scratchBytes, limit)
                    .str());
}

static Resources withOccupancy(Resources used, const SmLimits &sm, int numWarps) {
  used.occupancy = computeOccupancy(sm, numWarps, used.registers, used.sharedBytes);
  used.residentWarps = 1.0 * used.occupancy.programs * numWarps / sm.maxWarps;
  return used;
}

Resources getResources(const CompiledKernel &kernel, const gpu::Cubin &cubin) {
  return withOccupancy({.isAssembled = true,
                        .registers = cubin.registers,
                        .spillBytes = cubin.spillBytes,
                        .sharedBytes = kernel.scratchBytes},
                       getLimits(kernel.target), kernel.numWarps);
}

Resources predictResources(const frontend::JitFunction &function, const Signature &signature,
                           const CompileOptions &options) {
  KernelModule kernel(function, signature);
  kernel.optimise(options);
  gpu::ResourcePlan plan = gpu::ResourcePlanner(kernel.module()).plan(options);
  SmLimits sm = getLimits(options.target);
  int registers = std::min(plan.registers, getRegisterLimit(sm, options.numWarps));
  return withOccupancy({.registers = registers,
                        .spillBytes = int64_t{plan.registers - registers} * kRegisterBytes,
                        .sharedBytes = plan.sharedBytes},
                       sm, options.numWarps);
}

} // namespace ridge::autotune
