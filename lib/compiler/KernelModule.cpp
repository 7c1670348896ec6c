#include "lib/compiler/KernelModule.h"

#include "lib/analysis/PointerOrigins.h"
#include "lib/compiler/Pipelines.h"
#include "lib/compiler/SizeLimits.h"
#include "lib/frontend/Frontend.h"
#include "lib/runtime/Interrupt.h"
#include "lib/transforms/Passes.h"
#include "lib/transforms/RunPasses.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace ridge {

static std::unique_ptr<MLIRContext> makeContext() {
  DialectRegistry registry;
  registerDialects(registry);
  // Kernels are compiled side by side, each on one thread.
  auto context = std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->loadDialect<RidgeDialect>();
  context->printOpOnDiagnostic(false);
  return context;
}

static std::string print(ModuleOp module, bool withLocations) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream, OpPrintingFlags().enableDebugInfo(withLocations).printNameLocAsPrefix());
  return text;
}

KernelModule::KernelModule(const frontend::JitFunction &kernel, const Signature &signature)
    : context(makeContext()), ir(frontend::buildModule(*context, kernel, signature)) {
  throwIfStopped();
  llvm::SmallBitVector written = getWrittenParameters(function());
  for (auto [parameter, spec] : llvm::zip(kernel.parameters(), signature))
    if (spec.isPassedAtLaunch())
      launchParameters.push_back({parameter.name, spec.type,
                                  spec.kind == ArgumentSpec::Kind::Pointer,
                                  written.test(launchParameters.size())});
}

void KernelModule::optimise(const CompileOptions &options) {
  if (!optimisationRemarks)
    optimisationRemarks =
        runPasses(*ir, [&](OpPassManager &passes) { buildOptimisationPipeline(passes, options); });
}

OwningOpRef<ModuleOp> KernelModule::lower(const CompileOptions &options,
                                          std::vector<std::string> &remarks) {
  const Backend &backend = getBackend(options.target);
  optimise(options);
  checkUnrolledSize(*ir, options);
  remarks = *optimisationRemarks;
  OwningOpRef<ModuleOp> lowered = ir->clone();
  llvm::append_range(remarks, runPasses(*lowered, [&](OpPassManager &passes) {
                       backend.buildPipeline(passes, options);
                     }));
  throwIfStopped();
  return lowered;
}

CompiledKernel KernelModule::compile(const CompileOptions &options) {
  options.validate();
  CompiledKernel kernel{.entry = function().getName().str(),
                        .target = options.target,
                        .parameters = launchParameters,
                        .numWarps = options.numWarps};
  if (options.target.kind == Target::Kind::Reference) {
    kernel.code = print(*ir, /*withLocations=*/true);
  } else {
    getBackend(options.target).emitCode(*lower(options, kernel.remarks), kernel);
    checkScratchSize(kernel);
  }
  return kernel;
}

std::string KernelModule::emit(const CompileOptions &options, Stage stage) {
  options.validate();
  if (stage == Stage::Ridge) {
    OwningOpRef<ModuleOp> tidied = ir->clone();
    runPasses(*tidied, [](OpPassManager &passes) {
      passes.addPass(createCanonicalizerPass());
      passes.addPass(createCSEPass());
    });
    return print(*tidied, /*withLocations=*/false);
  }
  if (stage == Stage::Optimised) {
    optimise(options);
    return print(*ir, /*withLocations=*/false);
  }
  std::vector<std::string> remarks;
  OwningOpRef<ModuleOp> lowered = lower(options, remarks);
  if (stage == Stage::Lowered)
    return print(*lowered, /*withLocations=*/false);
  const Backend &backend = getBackend(options.target);
  return stage == Stage::LLVM ? backend.emitLLVM(*lowered) : backend.emitAssembly(*lowered);
}

} // namespace ridge
