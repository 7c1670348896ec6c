#include "autotune/roofline/Resources.h"

#include "lib/compiler/KernelModule.h"
#include "lib/core/Error.h"
#include "lib/core/GpuArchitecture.h"
#include "lib/gpu/ResourcePlanner.h"

namespace ridge::autotune {

static constexpr int kRegisterBytes = 4;

void checkLaunchable(const CompiledKernel &kernel) {
  int64_t limit = GpuArchitecture::of(kernel.target).sm.maxSharedBytesPerProgram;
  if (kernel.scratchBytes > limit)
    throw Error(llvm::formatv("'{0}' cannot launch on {1}: it needs {2} bytes of shared memory and "
                              "the limit is {3}; use smaller blocks or fewer stages",
                              kernel.entry, kernel.target.str(), kernel.scratchBytes, limit)
                    .str());
}

static Resources withOccupancy(Resources used, const SmLimits &sm, int numWarps,
                               int tensorMemoryColumns) {
  used.occupancy =
      computeOccupancy(sm, numWarps, used.registers, used.sharedBytes, tensorMemoryColumns);
  used.residentWarps = 1.0 * used.occupancy.programs * numWarps / sm.maxWarps;
  return used;
}

Resources getResources(const CompiledKernel &kernel, const gpu::Cubin &cubin) {
  return withOccupancy({.isAssembled = true,
                        .registers = cubin.registers,
                        .spillBytes = cubin.spillBytes,
                        .sharedBytes = kernel.scratchBytes},
                       GpuArchitecture::of(kernel.target).sm, kernel.numWarps,
                       kernel.tensorMemoryColumns);
}

Resources predictResources(const frontend::JitFunction &function, const Signature &signature,
                           const CompileOptions &options) {
  KernelModule kernel(function, signature, options);
  kernel.optimise();
  mlir::OwningOpRef<mlir::ModuleOp> split = kernel.split(options);
  gpu::ResourcePlan plan = gpu::ResourcePlanner(split ? *split : kernel.module()).plan(options);
  const SmLimits &sm = GpuArchitecture::of(options.target).sm;
  int registers = std::min(plan.registers, plan.maxRegisters);
  return withOccupancy({.registers = plan.launchRegisters ? plan.launchRegisters : registers,
                        .spillBytes = int64_t{plan.registers - registers} * kRegisterBytes,
                        .sharedBytes = plan.sharedBytes},
                       sm, plan.launchWarps, plan.tensorMemoryColumns);
}

} // namespace ridge::autotune
