#include "lib/gpu/Backend.h"

#include "lib/gpu/CodeGen.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/DotPlan.h"
#include "lib/gpu/planning/Liveness.h"
#include "lib/transforms/Passes.h"
#include "lib/transforms/RunPasses.h"

#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_REGISTRATION
#include "lib/gpu/Passes.h.inc"

/// The passes that decide, for a configured module. They leave whole tiles, so they are cheap.
static void buildPlanningPipeline(OpPassManager &passes, const CompileOptions &options) {
  OpPassManager &kernel = passes.nest<func::FuncOp>();
  if (!hasFloat8Instructions(options))
    kernel.addPass(createExpandFloat8());
  kernel.addPass(createAssignLayouts());
  kernel.addPass(createStageDots());
  if (options.isEnabled("pipeline"))
    kernel.addPass(createPipelineLoops());
  kernel.addPass(createCopyDescriptors());
  passes.addPass(createAllocateShared());
}

namespace {

struct GpuBackend : Backend {
  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<GpuDialect>();
    registerBuiltinDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
  }

  void registerPasses() const override { registerGpuPasses(); }

  void buildPipeline(OpPassManager &passes, const CompileOptions &options) const override {
    passes.addPass(createConfigure({options.target.computeCapability, options.numWarps,
                                    options.numStages, llvm::to_vector(options.disabled)}));
    buildPlanningPipeline(passes, options);
    passes.addNestedPass<func::FuncOp>(createInsertBarriers());
    passes.addPass(createLowerToNVVM());
    passes.addPass(
        LLVM::createDIScopeForLLVMFuncOpPass({LLVM::DIEmissionKind::DebugDirectivesOnly}));
  }

  std::string emitLLVM(ModuleOp lowered) const override { return printOptimisedLLVM(lowered); }
  std::string emitAssembly(ModuleOp lowered) const override { return generatePtx(lowered); }

  void emitCode(ModuleOp lowered, CompiledKernel &kernel) const override {
    for (auto function : lowered.getOps<LLVM::LLVMFuncOp>())
      if (!function.isExternal())
        kernel.entry = function.getName();
    kernel.code = generatePtx(lowered);
    kernel.scratchBytes = getSharedBytes(lowered);
  }
};

} // namespace

const Backend &getBackend() {
  static const GpuBackend backend;
  return backend;
}

ResourcePlan planResources(ModuleOp optimised, const CompileOptions &options) {
  options.validate();
  OwningOpRef<ModuleOp> module = optimised.clone();
  setOptions(*module, options);
  runPasses(*module, [&](OpPassManager &passes) { buildPlanningPipeline(passes, options); });
  ResourcePlan plan;
  plan.sharedBytes = getSharedBytes(*module);
  plan.registers = estimateRegisters(*module);
  module->walk([&](LoadOp load) {
    int64_t held = hasLayout(load.getType()) ? getLayout(load).numRegisters() : 1;
    int64_t elements = ShapedType::getNumElements(getShape(load.getType()));
    if (int64_t readers = held * options.numWarps * layout::kWarpSize / elements; readers > 1)
      plan.readersPerElement[load.getLoc()] = readers;
  });
  return plan;
}

} // namespace ridge::gpu
