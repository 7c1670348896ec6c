// Decides, ahead of the layouts, which loops are to be specialised and how many warps compute.

#include "dialect/ridge/LoopHints.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/gpu/planning/Rings.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_CHOOSESPECIALISATION
#include "lib/gpu/Passes.h.inc"

/// From this many accumulators for each thread, one warp group spills or has no room for the rest.
static constexpr int64_t kManyAccumulators = 128;

static constexpr StringLiteral kAsksAttrName = "rgpu.asks_for_producer";

PointerTracer getTracer(func::FuncOp kernel) {
  return kernel->hasAttr(kAsksAttrName) ? getSources : getOrigins;
}

/// The innermost `for` loops under `root` that have a dot.
static SetVector<Operation *> findLoopsWithDots(Operation *root) {
  SetVector<Operation *> loops;
  root->walk([&](DotOp dot) {
    auto loop = dot->getParentOfType<LoopLikeOpInterface>();
    if (isa_and_present<scf::ForOp>(loop.getOperation()) && root->isAncestor(loop))
      loops.insert(loop);
  });
  DenseSet<Operation *> outer;
  root->walk([&](LoopLikeOpInterface loop) {
    outer.insert(loop->getParentOfType<LoopLikeOpInterface>());
  });
  loops.remove_if([&](Operation *loop) { return outer.contains(loop); });
  return loops;
}

/// The accumulators that each thread holds for those of the loop's dots that have `leastRows`.
static int64_t countAccumulators(Operation *loop, int64_t leastRows,
                                 const CompileOptions &options) {
  int64_t accumulators = 0;
  loop->walk([&](DotOp dot) {
    if (dot.getM() >= leastRows && !getContinuedDot(dot))
      accumulators += dot.getType().getNumElements();
  });
  return accumulators / getThreadBlock(options).size();
}

/// Kernels that ask for specialisation say 4 warps and count on two warp groups, each with half of
/// the rows.
static bool countsOnTwoGroups(Operation *loop, const CompileOptions &options) {
  return countAccumulators(loop, 2 * kWarpGroupRows, options) >= kManyAccumulators;
}

static bool overflowsRegisters(Operation *loop, const CompileOptions &options) {
  return countAccumulators(loop, kWarpGroupRows, options) >
         getArchitecture(options).sm.maxRegistersPerThread;
}

static StringRef findObstacle(const CompileOptions &options) {
  if (!hasRoles(options))
    return "all warps run the whole loop, except on sm_90, sm_100 and sm_103";
  if (!canHaveProducer(options.numWarps))
    return "make num_warps 4, 8 or 16";
  return "";
}

namespace {
struct ChooseSpecialisation : impl::ChooseSpecialisationBase<ChooseSpecialisation> {
  using Base::Base;

  void runOnOperation() override {
    CompileOptions options = getOptions(getOperation());
    StringRef obstacle = findObstacle(options);
    bool doubles = false;
    // Returns the loops, and with a keyword remarks if they get no producer.
    auto request = [&](Operation *op, StringRef keyword) {
      SetVector<Operation *> loops = findLoopsWithDots(op);
      StringRef why = loops.empty() ? "no innermost loop here has a dot" : obstacle;
      if (why.empty()) {
        for (Operation *loop : loops) {
          kWarpSpecialize.attachTo(loop);
          doubles |= overflowsRegisters(loop, options);
        }
      } else if (!keyword.empty()) {
        emitRemark(op->getLoc()) << keyword << " has no effect: " << why;
      }
      return loops;
    };
    // Inner loops come first, so a mark that is found is the kernel's own.
    getOperation().walk([&](Operation *op) {
      if (op->removeDiscardableAttr(kWarpSpecialize.attribute)) {
        op->getParentOfType<func::FuncOp>()->setDiscardableAttr(kAsksAttrName,
                                                                UnitAttr::get(&getContext()));
        for (Operation *loop : request(op, kWarpSpecialize.keyword))
          doubles |= countsOnTwoGroups(loop, options);
      }
      if (kFlatten.isOn(op))
        request(op, "");
      if (everyLoop && isa<func::FuncOp>(op))
        request(op, options.numCtas > 1 ? "" : "specialise_warps");
    });
    if (doubles && options.numWarps == kWarpsPerGroup) {
      options.numWarps *= 2;
      setOptions(getOperation(), options);
    }
  }
};
} // namespace

} // namespace ridge::gpu
