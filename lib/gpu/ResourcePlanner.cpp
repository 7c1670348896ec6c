#include "lib/gpu/ResourcePlanner.h"

#include "dialect/ridge/LoopHints.h"
#include "lib/gpu/Backend.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AllocateShared.h"
#include "lib/gpu/planning/AsyncLoads.h"
#include "lib/gpu/planning/Liveness.h"
#include "lib/transforms/ModuleOptions.h"
#include "lib/transforms/RunPasses.h"

using namespace mlir;

namespace ridge::gpu {

/// The smallest `num_stages` at which multi-buffers, and no other buffers, have several stages.
static constexpr int kDraftStages = 3;

struct ResourcePlanner::Draft {
  Draft(ModuleOp optimised, const CompileOptions &options);
  /// Clusters come last in the planning, and change only the producer.
  Draft(const Draft &alone, const CompileOptions &options);
  void findMultiBuffers();

  CompileOptions options;
  OwningOpRef<ModuleOp> module;
  ResourcePlan plan;
  /// Each with its number of stages under `options`.
  SmallVector<std::pair<LocalAllocOp, int64_t>> multiBuffers;
};

static void readAllocation(ModuleOp planned, ResourcePlan &plan) {
  CompileOptions options = getOptions(planned);
  func::FuncOp kernel = *planned.getOps<func::FuncOp>().begin();
  plan.sharedBytes = getSharedBytes(planned);
  plan.tensorMemoryColumns = getTensorMemoryColumns(planned);
  plan.cluster = getClusterShape(planned);
  plan.multicasts = !kernel.getOps<ClusterJoinOp>().empty();
  plan.computeWarps = options.numWarps;
  plan.launchWarps = std::max(options.numWarps, countRoleWarps(kernel));
  plan.launchRegisters = getLaunchRegisters(kernel).value_or(0);
  plan.maxRegisters = getRegisterLimit(getArchitecture(options).sm, plan.launchWarps);
  if (options.maxRegisters)
    plan.maxRegisters = std::min(plan.maxRegisters, options.maxRegisters);
  // The consumers are the last role.
  for (RoleOp role : kernel.getOps<RoleOp>())
    plan.maxRegisters = role.getRegisters().value_or(plan.maxRegisters);
}

ResourcePlanner::Draft::Draft(ModuleOp optimised, const CompileOptions &options)
    : options(options), module(cloneWithOrigins(optimised)) {
  setOptions(*module, options);
  recordCodeOptions(*module, options);
  runPasses(*module, [&](OpPassManager &passes) {
    buildPlanningPipeline(passes, options);
    passes.addNestedPass<func::FuncOp>(createInsertBarriers());
  });
  readAllocation(*module, plan);
  Operation *consumers = *module;
  module->walk([&](RoleOp role) { consumers = role; });
  plan.registers = estimateRegisters(consumers);
  plan.blocks = summariseBlocks(*module);
  findMultiBuffers();
}

void ResourcePlanner::Draft::findMultiBuffers() {
  module->walk([&](LocalAllocOp buffer) {
    if (buffer.getStages() > 1 && !buffer->hasAttr(kFixedStagesAttrName))
      multiBuffers.emplace_back(buffer, buffer.getStages());
  });
}

ResourcePlanner::Draft::Draft(const Draft &alone, const CompileOptions &options)
    : options(options), plan(alone.plan) {
  IRMapping mapping;
  module = cast<ModuleOp>(alone.module.get()->clone(mapping));
  for (auto [buffer, stages] : alone.multiBuffers)
    cast<LocalAllocOp>(mapping.lookup(buffer.getOperation())).setStages(stages);
  runPasses(*module, [&](OpPassManager &passes) {
    passes.addPass(createMulticastLoads({options.numCtas, options.isCooperative}));
    passes.addPass(createAllocateShared());
    passes.addPass(createAllocateRegisters());
  });
  readAllocation(*module, plan);
  findMultiBuffers();
}

/// A loop gets stages of its own from the kernel's author, or when it loses some to the pipeliner.
static bool hasLoopWithOwnStages(ModuleOp module) {
  auto check = [](scf::ForOp loop) {
    return loop->hasAttr(RidgeDialect::NumStagesAttrHelper::getNameStr()) ? WalkResult::interrupt()
                                                                          : WalkResult::advance();
  };
  return module.walk(check).wasInterrupted();
}

ResourcePlanner::ResourcePlanner(ModuleOp optimised) : optimised(optimised) {
  hasOwnStages = hasLoopWithOwnStages(optimised);
  bool hasStored = false;
  optimised.walk([&](Operation *op) {
    asksForProducer |=
        llvm::any_of(kLoopHints, [&](const LoopHint &hint) { return hint.isOn(op); });
    hasStored |= isa<StoreOp>(op);
    storesBesideLoops |= hasStored && op->getNumRegions() > 0 && !isa<func::FuncOp, ModuleOp>(op);
  });
}

ResourcePlanner::~ResourcePlanner() = default;

ResourcePlanner::Draft &ResourcePlanner::getDraft(const CompileOptions &wanted) {
  auto getKey = [](const CompileOptions &some) {
    return std::tie(some.numWarps, some.numStages, some.target, some.disabled,
                    some.specialisesWarps, some.numCtas, some.isCooperative, some.maxRegisters);
  };
  for (const std::unique_ptr<Draft> &draft : drafts)
    if (getKey(draft->options) == getKey(wanted))
      return *draft;
  if (wanted.numCtas == 1)
    return *drafts.emplace_back(std::make_unique<Draft>(optimised, wanted));
  CompileOptions alone = wanted;
  alone.specialisesWarps = specialisesEveryLoop(wanted);
  alone.numCtas = 1;
  return *drafts.emplace_back(std::make_unique<Draft>(getDraft(alone), wanted));
}

/// The stages of such a loop depend on the occupancy that they leave.
static bool copiesThroughIndices(const ResourcePlan &plan) {
  return llvm::any_of(llvm::make_second_range(plan.blocks), [](const BlockSummary &block) {
    return !block.hasProducer &&
           llvm::any_of(llvm::make_second_range(block.copies), [](const CopySummary &copy) {
             return copy.isIndirect && copy.kind != CopySummary::Kind::Registers;
           });
  });
}

ResourcePlan ResourcePlanner::plan(const CompileOptions &options) {
  options.validate();
  bool wantsProducer = hasRoles(options) && (asksForProducer || specialisesEveryLoop(options));
  if (options.numStages < 2 || hasOwnStages ||
      ((asksForProducer || wantsProducer) && storesBesideLoops))
    return getDraft(options).plan;
  CompileOptions drafted = options;
  drafted.numStages = kDraftStages;
  Draft &draft = getDraft(drafted);
  if (hasLoopWithOwnStages(*draft.module) || copiesThroughIndices(draft.plan))
    return getDraft(options).plan;
  ResourcePlan plan = changeStages(draft, options);
  // A kernel goes without its producer if the rings do not fit.
  int64_t limit = getArchitecture(options).sm.maxSharedBytesPerProgram;
  if (wantsProducer && (plan.launchWarps == plan.computeWarps || plan.sharedBytes > limit))
    return getDraft(options).plan;
  if (plan.sharedBytes > limit &&
      (mayTakeFewerStages(optimised) || !hasTooManyStages(*draft.module)))
    return getDraft(options).plan;
  return plan;
}

ResourcePlan ResourcePlanner::changeStages(Draft &draft, const CompileOptions &options) {
  ResourcePlan plan = draft.plan;
  int extraStages = options.numStages - draft.options.numStages;
  if (extraStages == 0 || draft.multiBuffers.empty())
    return plan;
  for (BlockSummary &block : llvm::make_second_range(plan.blocks))
    block.stages += block.stages > 1 ? extraStages : 0;
  for (auto [multiBuffer, stages] : draft.multiBuffers)
    multiBuffer.setStages(stages + extraStages);
  runPasses(*draft.module, [](OpPassManager &passes) {
    passes.addPass(createAllocateShared());
    passes.addPass(createAllocateRegisters());
  });
  readAllocation(*draft.module, plan);
  return plan;
}

} // namespace ridge::gpu
