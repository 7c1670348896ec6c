// Two warp groups that run in step want the tensor cores at the same time, and then both leave them
// idle. In turns, one issues its dots while the other does the arithmetic between them.

#include "lib/gpu/Passes.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_TAKETURNS
#include "lib/gpu/Passes.h.inc"

/// Less arithmetic for each thread between two dots is not worth the barriers.
static constexpr int64_t kLeastOperations = 64;

/// A group that waited during its turn, at a barrier or for the turn of an inner loop, would never
/// see the other arrive.
static bool synchronises(scf::ForOp loop) {
  auto check = [](Operation *op) {
    bool waits = isa<BarrierOp, TmaStoreOp, TakeTurnOp>(op) || op->hasAttr(kScratchAttrName);
    return waits ? WalkResult::interrupt() : WalkResult::advance();
  };
  return loop.walk(check).wasInterrupted();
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
  if (stretches[next] < kLeastOperations)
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
