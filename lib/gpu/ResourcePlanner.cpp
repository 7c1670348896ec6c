#include "lib/gpu/ResourcePlanner.h"

#include "lib/gpu/Backend.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/Liveness.h"
#include "lib/transforms/RunPasses.h"

using namespace mlir;

namespace ridge::gpu {

/// The fewest at which the rings, and only they, have several slots.
static constexpr int kDraftStages = 3;

struct ResourcePlanner::Draft {
  Draft(ModuleOp optimised, const CompileOptions &options);

  CompileOptions options;
  OwningOpRef<ModuleOp> module;
  ResourcePlan plan;
  /// Each with its slots under `options`.
  SmallVector<std::pair<AllocOp, int64_t>> rings;
};

ResourcePlanner::Draft::Draft(ModuleOp optimised, const CompileOptions &options)
    : options(options), module(optimised.clone()) {
  setOptions(*module, options);
  runPasses(*module, [&](OpPassManager &passes) { buildPlanningPipeline(passes, options); });
  plan.sharedBytes = getSharedBytes(*module);
  plan.registers = estimateRegisters(*module);
  module->walk([&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op)) {
      int64_t held = hasLayout(load.getType()) ? getLayout(load).numRegisters() : 1;
      int64_t elements = ShapedType::getNumElements(getShape(load.getType()));
      if (int64_t readers = held * options.numWarps * layout::kWarpSize / elements; readers > 1)
        plan.readersPerElement[load.getLoc()] = readers;
    } else if (auto buffer = dyn_cast<AllocOp>(op); buffer && buffer.getSlots() > 1) {
      rings.emplace_back(buffer, buffer.getSlots());
    }
  });
}

static bool statesOwnStages(ModuleOp module) {
  auto check = [](scf::ForOp loop) {
    return loop->hasAttr(RidgeDialect::NumStagesAttrHelper::getNameStr()) ? WalkResult::interrupt()
                                                                          : WalkResult::advance();
  };
  return module.walk(check).wasInterrupted();
}

ResourcePlanner::ResourcePlanner(ModuleOp optimised)
    : optimised(optimised), hasOwnStages(statesOwnStages(optimised)) {}

ResourcePlanner::~ResourcePlanner() = default;

ResourcePlanner::Draft &ResourcePlanner::getDraft(const CompileOptions &options) {
  CompileOptions wanted = options;
  if (options.numStages >= 2 && !hasOwnStages)
    wanted.numStages = kDraftStages;
  auto getKey = [](const CompileOptions &some) {
    return std::tie(some.numWarps, some.numStages, some.target, some.disabled);
  };
  for (const std::unique_ptr<Draft> &draft : drafts)
    if (getKey(draft->options) == getKey(wanted))
      return *draft;
  return *drafts.emplace_back(std::make_unique<Draft>(optimised, wanted));
}

ResourcePlan ResourcePlanner::plan(const CompileOptions &options) {
  options.validate();
  Draft &draft = getDraft(options);
  ResourcePlan plan = draft.plan;
  int extraSlots = options.numStages - draft.options.numStages;
  if (extraSlots == 0 || draft.rings.empty())
    return plan;
  for (auto [ring, slots] : draft.rings)
    ring.setSlots(slots + extraSlots);
  runPasses(*draft.module, [](OpPassManager &passes) { passes.addPass(createAllocateShared()); });
  plan.sharedBytes = getSharedBytes(*draft.module);
  return plan;
}

} // namespace ridge::gpu
