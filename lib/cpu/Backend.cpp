#include "lib/cpu/Backend.h"

#include "lib/cpu/CodeGen.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/runtime/EntryPoint.h"
#include "lib/transforms/Passes.h"

#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace ridge::cpu {

void buildTilePipeline(OpPassManager &passes, const CompileOptions &options, bool assumeNoWrap) {
  OpPassManager &kernel = passes.nest<func::FuncOp>();
  kernel.addPass(createExpandFloat8());
  kernel.addPass(createWidenAccumulators());
  if (options.isEnabled("widen-operands"))
    kernel.addPass(createWidenOperands());
  if (options.isEnabled("orient"))
    kernel.addPass(createOrientAccesses());
  if (options.isEnabled("licm"))
    kernel.addPass(createHoistInvariants());
  // Orienting builds indices and masks anew for each use.
  kernel.addPass(createCSEPass());
  if (options.isEnabled("sum-early"))
    kernel.addPass(createSumEarly());
  if (options.isEnabled("flatten-pairs"))
    kernel.addPass(createFlattenPairs());
  if (options.isEnabled("merge-steps"))
    kernel.addPass(createMergeSteps({assumeNoWrap}));
  if (options.isEnabled("bands"))
    kernel.addPass(createUnrollAccumulations({options.target.vectorBits}));
  if (options.isEnabled("skip-padding"))
    kernel.addPass(createHoistBounds());
  if (options.isEnabled("fuse"))
    kernel.addPass(createDelayStores());
}

namespace {

struct CpuBackend : Backend {
  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<LLVM::LLVMDialect, cf::ControlFlowDialect, CpuDialect>();
    registerBuiltinDialectTranslation(registry);
    registerLLVMDialectTranslation(registry);
  }

  void registerPasses() const override { registerCpuPasses(); }

  void buildEarlyPipeline(OpPassManager &passes, const CompileOptions &options) const override {
    OpPassManager &kernel = passes.nest<func::FuncOp>();
    kernel.addPass(createCanonicalizerPass());
    kernel.addPass(createCSEPass());
    if (options.isEnabled("simplify"))
      kernel.addPass(createSimplify());
    if (options.isEnabled("vector-atomics"))
      kernel.addPass(createRaiseUpdates());
    if (options.isEnabled("histograms"))
      kernel.addPass(createRaiseHistograms());
    if (options.isEnabled("sum-early"))
      kernel.addPass(createSumEarly());
    // Without bounds that skip them, the blocks of programs that are not taken on would cost time,
    // and a joined tile's offsets are too little aligned to prove that they do not wrap.
    bool joinsPrograms = options.isEnabled("join-programs") && options.isEnabled("skip-padding") &&
                         options.isEnabled("views") && options.isEnabled("narrow-strides");
    if (options.isEnabled("raise-dots") && options.isEnabled("thin-dots"))
      kernel.addPass(createRaiseDots({joinsPrograms}));
    if (options.isEnabled("raise-fields"))
      kernel.addPass(createRaiseFields());
    if (options.isEnabled("expose-padding"))
      kernel.addPass(createExposePadding());
    if (options.isEnabled("orient"))
      kernel.addPass(createTransposeDots());
    if (options.isEnabled("merge-steps"))
      kernel.addPass(createNestDotLoops());
    if (joinsPrograms) {
      kernel.addPass(createCSEPass());
      kernel.addPass(createJoinPrograms());
    }
    if (options.isEnabled("peel-groups"))
      kernel.addPass(createPeelGroups());
    // The wider accumulators are meant to be summed early.
    if (options.isEnabled("merge-reductions") && options.isEnabled("sum-early") &&
        options.isEnabled("narrow-strides")) {
      kernel.addPass(createMergeReductions());
      kernel.addPass(createSumEarly());
    }
  }

  void buildPipeline(OpPassManager &passes, const CompileOptions &options) const override {
    buildTilePipeline(passes, options);
    int vectorBits = options.isEnabled("wide-vectors") ? options.target.vectorBits : 128;
    passes.addPass(
        createLowerTiles({vectorBits, llvm::to_vector_of<std::string>(options.disabled)}));
    // Each zone of a nest repeats the arithmetic on its bounds, and leaves some of it unused.
    passes.addPass(createCSEPass());
    passes.addPass(createExpandArithmetic({options.isEnabled("vector-math")}));
    passes.addPass(createConvertToLLVM());
  }

  std::string emitLLVM(ModuleOp lowered) const override {
    return emitNativeCode(lowered, CodeForm::LLVM);
  }

  std::string emitAssembly(ModuleOp lowered) const override {
    return emitNativeCode(lowered, CodeForm::Assembly);
  }

  void emitCode(ModuleOp lowered, CompiledKernel &kernel) const override {
    kernel.code = emitNativeCode(lowered, CodeForm::Object);
    kernel.entry = lowered->getAttrOfType<StringAttr>(kKernelNameAttr).str();
    kernel.scratchBytes = lowered->getAttrOfType<IntegerAttr>(kArenaBytesAttr).getInt();
  }
};

} // namespace

const Backend &getBackend() {
  static const CpuBackend backend;
  return backend;
}

} // namespace ridge::cpu
