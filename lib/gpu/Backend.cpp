#include "lib/gpu/Backend.h"

#include "lib/gpu/Passes.h"
#include "lib/gpu/nvidia/CodeGen.h"
#include "lib/transforms/Passes.h"

#include "mlir/Dialect/LLVMIR/Transforms/Passes.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_REGISTRATION
#include "lib/gpu/Passes.h.inc"

void buildPlanningPipeline(OpPassManager &passes, const CompileOptions &options) {
  passes.addPass(createChooseSpecialisation({.everyLoop = specialisesEveryLoop(options)}));
  OpPassManager &kernel = passes.nest<func::FuncOp>();
  if (!hasFloat8Instructions(options))
    kernel.addPass(createExpandFloat8());
  kernel.addPass(createFlattenLoops());
  if (options.isEnabled("hoist-updates"))
    kernel.addPass(createHoistUpdates());
  if (options.isEnabled("shrink-loads"))
    kernel.addPass(createShrinkLoads());
  if (hasTcgen05(options))
    kernel.addPass(createBudgetTensorMemory());
  kernel.addPass(createChooseBlockScales());
  kernel.addPass(createAssignLayouts());
  kernel.addPass(createStageDots());
  kernel.addPass(createSpecialiseWarps());
  if (options.isEnabled("pipeline"))
    kernel.addPass(createPipelineLoops());
  kernel.addPass(createCopyDescriptors());
  if (hasTma(options) && options.isEnabled("overlap-stores"))
    kernel.addPass(createOverlapStores());
  if (options.isEnabled("skip-masks"))
    kernel.addPass(createSkipMasks());
  if (hasTcgen05(options))
    passes.addPass(createAllocateTensorMemory());
  if (options.isEnabled("overlap-dots"))
    passes.addNestedPass<func::FuncOp>(createOverlapDots());
  if (hasTcgen05(options))
    passes.addNestedPass<func::FuncOp>(createUseTensorMemory());
  if (options.numCtas > 1)
    passes.addPass(createMulticastLoads({options.numCtas, options.isCooperative}));
  passes.addPass(createAllocateShared());
  passes.addPass(createAllocateRegisters());
}

namespace {

struct GpuBackend : Backend {
  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<GpuDialect>();
    registerBuiltinDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
    registerNVVMDialectTranslation(registry);
    registerLabelTranslation(registry);
  }

  void registerPasses() const override { registerGpuPasses(); }

  static void configure(OpPassManager &passes, const CompileOptions &options) {
    passes.addPass(createConfigure({options.target.computeCapability, options.numWarps,
                                    options.numStages, llvm::to_vector(options.disabled)}));
  }

  void buildEarlyPipeline(OpPassManager &passes, const CompileOptions &options) const override {
    if (!maySplitPrograms(options))
      return;
    configure(passes, options);
    passes.addPass(createCanonicalizerPass());
    passes.addPass(createCSEPass());
    passes.addPass(createSplitPrograms());
  }

  void buildPipeline(OpPassManager &passes, const CompileOptions &options) const override {
    configure(passes, options);
    buildPlanningPipeline(passes, options);
    if (options.isEnabled("separate-edges"))
      passes.addNestedPass<func::FuncOp>(createSeparateEdges());
    passes.addNestedPass<func::FuncOp>(createInsertBarriers());
    if (options.isEnabled("turns"))
      passes.addNestedPass<func::FuncOp>(createTakeTurns());
    passes.addNestedPass<func::FuncOp>(createFlattenLoops());
    passes.addPass(createLowerToNVVM());
    passes.addPass(
        LLVM::createDIScopeForLLVMFuncOpPass({LLVM::DIEmissionKind::DebugDirectivesOnly}));
  }

  std::string emitLLVM(ModuleOp lowered) const override { return printOptimisedLLVM(lowered); }
  std::string emitAssembly(ModuleOp lowered) const override { return generatePtx(lowered); }

  void emitCode(ModuleOp lowered, CompiledKernel &kernel) const override {
    for (auto function : lowered.getOps<LLVM::LLVMFuncOp>()) {
      if (function.isExternal())
        continue;
      kernel.entry = function.getName();
      auto threads =
          function->getAttrOfType<DenseI32ArrayAttr>(NVVM::NVVMDialect::getReqntidAttrName());
      kernel.numWarps = threads[0] / GpuArchitecture::of(kernel.target).sm.warpSize;
    }
    kernel.code = generatePtx(lowered);
    kernel.scratchBytes = getSharedBytes(lowered);
    kernel.tensorMemoryColumns = getTensorMemoryColumns(lowered);
    kernel.cluster = getClusterShape(lowered);
  }
};

} // namespace

const Backend &getBackend() {
  static const GpuBackend backend;
  return backend;
}

} // namespace ridge::gpu
