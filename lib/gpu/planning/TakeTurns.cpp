// Two warp groups that run in step want the tensor cores at the same time, and then both leave them
// idle. In turns, one issues its dots while the other does the arithmetic between them.

#include "lib/gpu/Passes.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_TAKETURNS
#include "lib/gpu/Passes.h.inc"

/// Less arithmetic for each thread between two dots is not worth the barriers.
static constexpr int64_t kLeastOperations = 64;

/// A group that waited during its turn, at a barrier or for the turn or the ring of an inner loop,
/// would never see the other arrive.
static bool synchronises(scf::ForOp loop) {
  auto check = [&](Operation *op) {
    bool waits = isa<BarrierOp, TmaStoreOp, TakeTurnOp>(op) || op->hasAttr(kScratchAttrName) ||
                 (isa<RingWaitOp>(op) && op->getParentOp() != loop);
    return waits ? WalkResult::interrupt() : WalkResult::advance();
  };
  return loop.walk(check).wasInterrupted();
}

/// Whether a group that stops before `dot` may hold all stages of a ring: this iteration's, and one
/// of the last that it has yet to release. The other group could then not start the next iteration.
static bool holdsWholeRing(Operation *dot) {
  return llvm::any_of(dot->getBlock()->getOps<MbarrierArriveOp>(), [&](MbarrierArriveOp release) {
    return dot->isBeforeInBlock(release) && isa<BlockArgument>(release.getStage()) &&
           release.getMbarriers().getDefiningOp<LocalAllocOp>().getStages() <= 2;
  });
}

static int64_t countOperations(Operation &op) {
  return op.hasTrait<OpTrait::Elementwise>() && op.getNumResults() == 1 &&
                 hasLayout(op.getResult(0).getType())
             ? getLayout(op.getResult(0)).numRegisters()
             : 0;
}

/// The turn is passed on for the longest stretch between two dots, which may cross the back edge.
static void takeTurns(scf::ForOp loop) {
  SmallVector<Operation *> dots;
  // Before each dot, and after the last.
  SmallVector<int64_t> stretches = {0};
  for (Operation &op : *loop.getBody()) {
    stretches.back() += countOperations(op);
    if (isa<AsyncDotOp>(op)) {
      dots.push_back(&op);
      stretches.push_back(0);
    }
  }
  if (dots.size() < 2 || synchronises(loop))
    return;
  int64_t last = stretches.pop_back_val();
  stretches.front() += last;
  size_t next = llvm::max_element(stretches) - stretches.begin();
  if (stretches[next] < kLeastOperations || (next > 0 && holdsWholeRing(dots[next])))
    return;

  auto surround = [&](Operation *first, Operation *final) {
    OpBuilder builder(first);
    TakeTurnOp::create(builder, loop.getLoc());
    builder.setInsertionPointAfter(final);
    PassTurnOp::create(builder, loop.getLoc());
  };
  surround(dots[next], next > 0 ? dots[next - 1] : dots.back());
  if (next > 0)
    surround(loop, loop);
}

namespace {
struct TakeTurns : impl::TakeTurnsBase<TakeTurns> {
  void runOnOperation() override {
    for (RoleOp role : getOperation().getOps<RoleOp>())
      if (role.getNumWarps() == 2 * kWarpsPerGroup)
        role.walk(takeTurns);
  }
};
} // namespace

} // namespace ridge::gpu
