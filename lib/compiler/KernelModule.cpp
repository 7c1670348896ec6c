#include "lib/compiler/KernelModule.h"

#include "dialect/ridge/CacheHints.h"
#include "dialect/ridge/LoopHints.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/compiler/Pipelines.h"
#include "lib/compiler/SizeLimits.h"
#include "lib/compiler/Toolchain.h"
#include "lib/frontend/Frontend.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/nvidia/Assembler.h"
#include "lib/runtime/Interrupt.h"
#include "lib/transforms/ModuleOptions.h"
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

/// A `while` loop that reads a scalar past the L1 cache waits for another program to change it.
static void keepPollingLoads(ModuleOp module) {
  module.walk([](LoadOp load) {
    if (CacheHints::of(load).bypassesL1() && getShape(load.getType()).empty() &&
        isa<scf::WhileOp>(load->getParentOp()))
      load.setIsVolatile(true);
  });
}

/// Remarks on the hints that only a GPU follows. `.cg` and `.cv` need none: they ask for fresh
/// data, which a CPU's coherent caches always give.
static void remarkOnGpuHints(ModuleOp module, std::vector<std::string> &remarks) {
  module.walk([&](Operation *op) {
    if (CacheHints hints = CacheHints::of(op); !hints.eviction.empty() || hints.modifier == "cs")
      addRemark(remarks, op->getLoc(), "hints on eviction have no effect on a CPU");
    for (const LoopHint &hint : kLoopHints)
      if (hint.isOn(op))
        addRemark(remarks, op->getLoc(), hint.keyword + " has no effect on a CPU");
  });
}

/// Without instructions that apply scales, no pass or analysis need know of them.
static void useDecodedOperands(ModuleOp module, frontend::Platform &platform,
                               const CompileOptions &options) {
  module.walk([&](MicroscaledOp operand) {
    if (platform.askTarget().isCuda() && gpu::hasBlockScales(options))
      return;
    operand.replaceAllUsesWith(operand.getDecoded());
    operand.erase();
  });
}

KernelModule::KernelModule(const frontend::JitFunction &kernel, const Signature &signature,
                           const CompileOptions &options,
                           ArrayRef<frontend::Watchpoint> watchpoints)
    : source(&kernel), signature(signature), ownOptions(options), platform(options),
      context(makeContext()) {
  ScopedDiagnosticHandler collector(context.get(), [&](Diagnostic &diagnostic) {
    addRemark(frontEndRemarks, diagnostic.getLocation(), diagnostic.str());
  });
  ir = frontend::buildModule(*context, kernel, signature, platform, watchpoints);
  throwIfStopped();
  keepPollingLoads(*ir);
  useDecodedOperands(*ir, platform, options);
  llvm::SmallBitVector written = getWrittenParameters(function());
  for (auto [parameter, spec] : llvm::zip(kernel.parameters(), signature))
    if (spec.isPassedAtLaunch())
      launchParameters.push_back({parameter.name, spec.type,
                                  spec.kind == ArgumentSpec::Kind::Pointer,
                                  written.test(launchParameters.size())});
}

bool KernelModule::suits(const CompileOptions &options) const {
  return platform.suits(options) && options.disabled == ownOptions.disabled &&
         options.defaultsToTF32 == ownOptions.defaultsToTF32;
}

void KernelModule::optimise() {
  if (unoptimised)
    return;
  OwningOpRef<ModuleOp> before = ir->clone();
  setDefaultPrecision(*ir, ownOptions);
  optimisationRemarks =
      runPasses(*ir, [&](OpPassManager &passes) { buildOptimisationPipeline(passes, ownOptions); });
  unoptimised = std::move(before);
}

OwningOpRef<ModuleOp> KernelModule::split(const CompileOptions &options,
                                          std::vector<std::string> *remarks) {
  if (!options.target.isCuda() || !gpu::maySplitPrograms(options))
    return nullptr;
  OwningOpRef<ModuleOp> copy = (unoptimised ? unoptimised : ir)->clone();
  setDefaultPrecision(*copy, ownOptions);
  std::vector<std::string> obstacles = runPasses(*copy, [&](OpPassManager &passes) {
    getBackend(options.target).buildEarlyPipeline(passes, options);
  });
  if (remarks)
    llvm::append_range(*remarks, obstacles);
  if (!copy.get()->hasAttr(gpu::kSplitAttrName))
    return nullptr;
  runPasses(*copy, [&](OpPassManager &passes) { buildOptimisationPipeline(passes, ownOptions); });
  return copy;
}

OwningOpRef<ModuleOp> KernelModule::lower(const CompileOptions &options,
                                          std::vector<std::string> &remarks) {
  const Backend &backend = getBackend(options.target);
  remarks = frontEndRemarks;
  OwningOpRef<ModuleOp> lowered;
  // A GPU's early passes seldom change anything, so its shared passes run once for all options.
  bool hasEarlyPasses = !options.target.isCuda();
  if (hasEarlyPasses) {
    lowered = (unoptimised ? unoptimised : ir)->clone();
    remarkOnGpuHints(*lowered, remarks);
  } else {
    optimise();
    llvm::append_range(remarks, optimisationRemarks);
    lowered = split(options, &remarks);
    if (!lowered)
      lowered = ir->clone();
    checkUnrolledSize(*lowered, options);
  }
  recordCodeOptions(*lowered, options);
  llvm::append_range(remarks, runPasses(*lowered, [&](OpPassManager &passes) {
                       if (hasEarlyPasses) {
                         backend.buildEarlyPipeline(passes, options);
                         buildOptimisationPipeline(passes, options);
                       }
                       backend.buildPipeline(passes, options);
                     }));
  throwIfStopped();
  return lowered;
}

CompiledKernel KernelModule::compile(const CompileOptions &options) {
  options.validate();
  if (!suits(options))
    return KernelModule(*source, signature, options).compile(options);
  CompiledKernel kernel{.entry = function().getName().str(),
                        .target = options.target,
                        .parameters = launchParameters,
                        .numWarps = options.numWarps,
                        .isCooperative = options.isCooperative};
  if (options.target.kind == Target::Kind::Reference) {
    kernel.code = print(*ir, /*withLocations=*/true);
  } else {
    getBackend(options.target).emitCode(*lower(options, kernel.remarks), kernel);
    checkScratchSize(kernel);
    if (isAssembledByPtxas(options))
      kernel.cubin = gpu::assemble(kernel.code, options).binary;
  }
  return kernel;
}

std::string KernelModule::emit(const CompileOptions &options, Stage stage) {
  options.validate();
  if (!suits(options))
    return KernelModule(*source, signature, options).emit(options, stage);
  if (stage == Stage::Ridge) {
    OwningOpRef<ModuleOp> tidied = ir->clone();
    runPasses(*tidied, [](OpPassManager &passes) {
      passes.addPass(createCanonicalizerPass());
      passes.addPass(createCSEPass());
    });
    return print(*tidied, /*withLocations=*/false);
  }
  if (stage == Stage::Optimised) {
    optimise();
    return print(*ir, /*withLocations=*/false);
  }
  std::vector<std::string> remarks;
  OwningOpRef<ModuleOp> lowered = lower(options, remarks);
  if (stage == Stage::Lowered)
    return print(*lowered, /*withLocations=*/false);
  const Backend &backend = getBackend(options.target);
  return stage == Stage::LLVM ? backend.emitLLVM(*lowered) : backend.emitAssembly(*lowered);
}

CompiledKernel compile(const frontend::JitFunction &kernel, const Signature &signature,
                       const CompileOptions &options) {
  return KernelModule(kernel, signature, options).compile(options);
}

std::string emit(const frontend::JitFunction &kernel, const Signature &signature,
                 const CompileOptions &options, Stage stage) {
  return KernelModule(kernel, signature, options).emit(options, stage);
}

} // namespace ridge
