#include "autotune/search/SpecialisedTwins.h"

#include "autotune/job/CompilerKnobs.h"
#include "dialect/ridge/LoopHints.h"
#include "dialect/ridge/Ops.h"
#include "lib/compiler/KernelModule.h"
#include "lib/gpu/Features.h"

using namespace mlir;

namespace ridge::tuner {

/// Larger clusters leave some SMs idle.
static constexpr int64_t kTwinCtas = 2;

/// Whether the options would change the kernel: it has a dot in a loop that asks for nothing
/// itself.
static bool gainsProducer(const KernelModule &kernel) {
  bool hasLoopWithDot = false, asks = false;
  kernel.module().walk([&](Operation *op) {
    hasLoopWithDot |= isa<DotOp>(op) && op->getParentOfType<scf::ForOp>();
    asks |= llvm::any_of(kLoopHints, [&](const LoopHint &hint) { return hint.isOn(op); });
  });
  return hasLoopWithDot && !asks;
}

void addSpecialisedTwins(std::vector<Config> &configs, Target target,
                         llvm::function_ref<BoundCall(const Config &)> bind) {
  if (!target.isCuda() || !gpu::hasRoles({.target = target}) ||
      llvm::any_of(configs, [](const Config &config) {
        return config.find(kSpecialiseWarps) || config.find(kNumCtas);
      }))
    return;
  std::vector<Config> twins;
  for (const Config &config : configs) {
    try {
      CompileOptions options = config.applyTo({});
      if (gpu::canHaveProducer(options.numWarps) && options.numStages >= 2)
        twins.push_back(config);
    } catch (const Error &) {
      // The search reports what is wrong with it.
      continue;
    }
  }
  // Constexprs seldom decide whether there is a dot, but often whether a loop asks. So the first
  // and the last configurations that compile speak for all.
  auto gains = [&](const auto &range) {
    for (const Config &config : range) {
      try {
        if (BoundCall bound = bind(config); bound.kernel)
          return gainsProducer(KernelModule(*bound.kernel, bound.call.signature));
      } catch (const CompilationError &) {
        continue;
      }
    }
    return false;
  };
  if (!gains(twins) || !gains(llvm::reverse(twins)))
    return;
  for (const Config &twin : twins)
    configs.emplace_back(twin).set(kSpecialiseWarps, {true});
  for (const Config &twin : twins)
    configs.emplace_back(twin).set(kNumCtas, {kTwinCtas});
}

} // namespace ridge::tuner
