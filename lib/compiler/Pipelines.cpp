#include "lib/compiler/Pipelines.h"

#include "dialect/ridge/Ops.h"
#include "lib/core/Error.h"
#include "lib/cpu/Backend.h"
#include "lib/gpu/Backend.h"
#include "lib/transforms/Passes.h"

#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace ridge {

const Backend &getBackend(Target target) {
  if (target.kind == Target::Kind::Reference)
    throw Error("the reference interpreter runs the IR as it is; there is no lower stage");
  return target.isCuda() ? gpu::getBackend() : cpu::getBackend();
}

void registerDialects(DialectRegistry &registry) {
  registry.insert<RidgeDialect, arith::ArithDialect, func::FuncDialect, math::MathDialect,
                  scf::SCFDialect>();
  cpu::getBackend().registerDialects(registry);
  gpu::getBackend().registerDialects(registry);
}

namespace {

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> target{*this, "target", llvm::cl::desc("sm_80, cpu:avx2, ...")};
  Option<int> numWarps{*this, "num-warps", llvm::cl::init(CompileOptions().numWarps),
                       llvm::cl::desc("Warps that share one program on a GPU")};
  Option<int> numStages{*this, "num-stages", llvm::cl::init(CompileOptions().numStages),
                        llvm::cl::desc("Depth of the load pipeline on a GPU")};
  Option<bool> hostMaps{*this, "host-maps", llvm::cl::desc("Take tensor maps as parameters")};
  Option<bool> specialiseWarps{*this, "specialise-warps",
                               llvm::cl::desc("Give loops with dots producer warps on a GPU")};
  Option<int> numCtas{*this, "num-ctas", llvm::cl::init(CompileOptions().numCtas),
                      llvm::cl::desc("Programs in a cluster on a GPU")};
  ListOption<std::string> disable{*this, "disable", llvm::cl::desc("Optimisations to leave out")};

  CompileOptions get(Target fallback) const {
    CompileOptions options{target.empty() ? fallback : Target::parse(target), numWarps, numStages};
    options.disabled.insert(disable.begin(), disable.end());
    options.specialisesWarps = specialiseWarps;
    options.numCtas = numCtas;
    if (options.target.isCuda() && !hostMaps)
      options.disabled.insert("host-maps");
    options.validate();
    if (options.target.kind != fallback.kind)
      throw Error("this pipeline cannot compile for '" + options.target.str() + "'");
    return options;
  }
};

} // namespace

static void registerPipeline(StringRef name, StringRef description, std::optional<Target> target) {
  auto build = [=](OpPassManager &passes, StringRef text,
                   function_ref<LogicalResult(const Twine &)> reportError) {
    PipelineOptions parsed;
    if (failed(parsed.parseFromString(text)))
      return failure();
    try {
      CompileOptions options = parsed.get(target.value_or(Target()));
      if (target)
        getBackend(options.target).buildEarlyPipeline(passes, options);
      buildOptimisationPipeline(passes, options);
      if (target)
        getBackend(options.target).buildPipeline(passes, options);
      return success();
    } catch (const Error &error) {
      return reportError(error.what());
    }
  };
  registerPassPipeline(name, description, build,
                       [](auto showHelp) { showHelp(PipelineOptions()); });
}

void registerPassesAndPipelines() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerTransformPasses();
  registerLoopInvariantCodeMotionPass();
  cpu::getBackend().registerPasses();
  gpu::getBackend().registerPasses();

  registerPipeline("ridge-optimise", "Run the optimisations that all targets share", std::nullopt);
  registerPipeline("ridge-to-cpu", "Lower a kernel to the LLVM dialect for this CPU", Target());
  registerPipeline("ridge-to-nvvm", "Lower a kernel to the NVVM and LLVM dialects",
                   Target::parse("sm_80"));
}

} // namespace ridge
