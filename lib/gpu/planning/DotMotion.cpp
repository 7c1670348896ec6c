#include "lib/gpu/planning/DotMotion.h"

#include "lib/gpu/planning/LoopCarried.h"
#include "lib/gpu/planning/TensorMemoryColumns.h"

using namespace mlir;

namespace ridge::gpu {

DotWaitOp getFullWait(AsyncDotOp dot) {
  Value sum = dot;
  while (sum.hasOneUse() && isa<AsyncDotOp>(*sum.user_begin()))
    sum = sum.user_begin()->getResult(0);
  auto wait = sum.hasOneUse() ? dyn_cast<DotWaitOp>(*sum.user_begin()) : nullptr;
  return wait && wait->getBlock() == dot->getBlock() && wait.getPending() == 0 ? wait : nullptr;
}

static SmallVector<Value> getBuffers(ValueRange operands) {
  SmallVector<Value> buffers;
  for (Value operand : operands) {
    if (MemDescOp memDesc = getMemDesc(operand))
      buffers.push_back(memDesc.getBuffer());
    else if (isa<BufferType>(operand.getType()))
      buffers.push_back(operand);
  }
  return buffers;
}

SmallVector<Value> getWrittenBuffers(Operation *op) {
  SmallVector<Value> buffers;
  op->walk([&](Operation *inner) {
    if (isa<MemDescOp, LocalLoadOp, AsyncDotOp, DotWaitOp, TmemLoadOp>(inner))
      return;
    buffers.append(getBuffers(inner->getOperands()));
    // A copy by TMA takes effect at the wait for its mbarrier.
    if (auto wait = dyn_cast<MbarrierWaitOp>(inner))
      for (Operation *user : wait.getMbarriers().getUsers())
        if (isa<TmaLoadOp, TmaGatherOp>(user))
          buffers.append(getBuffers(user->getOperands()));
  });
  return buffers;
}

/// Whether `op` is the branch in which the threads fill a stage that TMA cannot.
static bool standsInForTma(Operation *op) {
  auto branch = dyn_cast<scf::IfOp>(op);
  return branch && !branch.thenBlock()->getOps<FallbackArriveOp>().empty();
}

bool isRefill(Operation *op) {
  return (isa<TmaLoadOp, AsyncCopyOp>(op) || standsInForTma(op)) &&
         llvm::all_of(getWrittenBuffers(op), [](Value buffer) {
           return buffer.getDefiningOp<LocalAllocOp>().getStages() > 1;
         });
}

static bool writesAny(Operation *op, ValueRange buffers) {
  return llvm::any_of(getWrittenBuffers(op),
                      [&](Value buffer) { return llvm::is_contained(buffers, buffer); });
}

/// Whether `op` starts to overwrite what the dots of `wait` read. A wait for copies starts nothing.
static bool overwritesOperand(Operation *op, DotWaitOp wait) {
  return !isa<MbarrierWaitOp, RingWaitOp, AsyncWaitOp>(op) && writesAny(op, wait.getBuffers());
}

static bool uses(Operation *op, Value value) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) { return op->isAncestor(user); });
}

/// Whether no `wgmma` can stay in flight across `op`. Its groups would be miscounted if `op`
/// started others, and ptxas serialises those that are in flight when a call or a loop starts.
/// It does let them fly over the short loops that stand in for a refill.
static bool endsFlight(Operation *op) {
  auto visit = [&](Operation *inner) {
    bool ends =
        isa<LoopLikeOpInterface, PrintOp, AssertOp, FallbackLoadOp, FallbackStoreOp>(inner) ||
        (inner != op && isa<AsyncDotOp>(inner));
    return ends ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->hasTrait<OpTrait::IsTerminator>() ||
         (!standsInForTma(op) && op->walk(visit).wasInterrupted());
}

/// The dots whose sum a wait gives, from the last to the first.
static SmallVector<AsyncDotOp> getChain(DotWaitOp wait) {
  SmallVector<AsyncDotOp> chain;
  for (Value sum = wait.getValue(); auto dot = sum.getDefiningOp<AsyncDotOp>();
       sum = dot.getAccumulator())
    chain.push_back(dot);
  return chain;
}

/// Whether `op` gives a stage back to the producer that the dots of `wait` read.
static bool releasesOperand(Operation *op, DotWaitOp wait) {
  auto arrive = dyn_cast<MbarrierArriveOp>(op);
  return arrive && llvm::any_of(getChain(wait), [&](AsyncDotOp dot) {
           return llvm::any_of(dot->getOperands(), [&](Value operand) {
             return getMemDesc(operand) && getMemDesc(operand).getStage() == arrive.getStage();
           });
         });
}

void chainDots(Block &block) {
  for (AsyncDotOp dot : block.getOps<AsyncDotOp>()) {
    auto wait = dot.getAccumulator().getDefiningOp<DotWaitOp>();
    if (!wait || wait->getBlock() != &block || !wait->hasOneUse())
      continue;
    // Only instructions of one shape may share an accumulator in flight.
    auto getKind = [](AsyncDotOp op) {
      return std::tuple(op.getRhs().getType().getTile().getElementType(), op.getScalingAttr(),
                        getColumns(op).take_front());
    };
    DotWaitOp last = getFullWait(dot);
    auto between = llvm::make_range(wait->getIterator(), last->getIterator());
    auto interferes = [&](Operation &op) {
      return endsFlight(&op) || overwritesOperand(&op, wait);
    };
    if (getKind(dot) != getKind(getChain(wait).front()) || llvm::any_of(between, interferes))
      continue;
    for (Operation &op : llvm::make_early_inc_range(between))
      if (releasesOperand(&op, wait))
        op.moveAfter(last);
    last.getBuffersMutable().append(wait.getBuffers());
    dot.getAccumulatorMutable().assign(wait.getValue());
    wait.erase();
  }
}

bool hoistDot(AsyncDotOp dot, Operation *point) {
  SmallVector<Operation *> moved = {dot};
  for (Operation *op = dot; op != point;) {
    op = op->getPrevNode();
    auto isNeededBy = [&](Operation *later) {
      return llvm::any_of(op->getResults(), [&](Value result) { return uses(later, result); }) ||
             (!isa<MemDescOp>(later) && !isRefill(op) &&
              writesAny(op, getBuffers(later->getOperands())));
    };
    if (endsFlight(op))
      return false;
    if (llvm::none_of(moved, isNeededBy))
      continue;
    bool isLight = isa<MbarrierWaitOp, RingWaitOp, arith::ConstantOp>(op) ||
                   (isPure(op) && llvm::none_of(op->getResultTypes(), hasLayout));
    if (op == point || !isLight)
      return false;
    moved.push_back(op);
  }
  for (Operation *op : llvm::reverse(moved))
    op->moveBefore(point);
  return true;
}

/// Whether `op` may compute the next iteration's value of an lhs, which would take the registers
/// that the dot still reads. Unless the wait `crossesBackEdge`, only a loop-carried lhs has one.
/// A dot in tensor memory reads no registers.
static bool mayReplaceLhs(Operation *op, DotWaitOp wait, bool crossesBackEdge = false) {
  return llvm::any_of(getChain(wait), [&](AsyncDotOp dot) {
    Value lhs = dot.getLhs();
    while (isa_and_present<ReshapeOp, PermuteOp, SliceOp, arith::BitcastOp>(lhs.getDefiningOp()))
      lhs = lhs.getDefiningOp()->getOperand(0);
    auto isAlike = [&](Type type) {
      return isa<RankedTensorType>(type) && !getElementTypeOrSelf(type).isInteger(1) &&
             getElementBytes(type) == getElementBytes(lhs.getType());
    };
    return getColumns(dot).empty() && !getMemDesc(lhs) &&
           (crossesBackEdge || isa<BlockArgument>(lhs)) && !isa<AsyncDotOp>(op) &&
           llvm::any_of(op->getResultTypes(), isAlike);
  });
}

void sinkWaits(Block &block) {
  // Dots complete in the order in which they start, so the waits are kept by their dots' numbers.
  DenseMap<Operation *, int> numbers;
  struct Sinking {
    DotWaitOp wait;
    SmallVector<Operation *> releases;
  };
  std::map<int, Sinking> sinking;
  auto findLast = [&](function_ref<bool(DotWaitOp)> holds) {
    auto found = llvm::find_if(llvm::reverse(sinking),
                               [&](auto &entry) { return holds(entry.second.wait); });
    return found == sinking.rend() ? -1 : found->first;
  };

  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (auto wait = dyn_cast<DotWaitOp>(op)) {
      sinking[numbers.at(wait.getValue().getDefiningOp())].wait = wait;
      continue;
    }
    if (int reader = findLast([&](auto wait) { return releasesOperand(op, wait); }); reader >= 0) {
      sinking[reader].releases.push_back(op);
      continue;
    }
    int needed = findLast([&](DotWaitOp wait) {
      return endsFlight(op) || uses(op, wait) || overwritesOperand(op, wait) ||
             mayReplaceLhs(op, wait);
    });
    for (; !sinking.empty() && sinking.begin()->first <= needed; sinking.erase(sinking.begin())) {
      auto &[number, entry] = *sinking.begin();
      entry.wait.setPending(numbers.size() - 1 - number);
      entry.wait->moveBefore(op);
      for (Operation *release : entry.releases)
        release->moveBefore(op);
    }
    if (isa<AsyncDotOp>(op))
      numbers.try_emplace(op, numbers.size());
  }
}

/// Finds where in the next iteration to wait for the dots of `wait`, whose result `sum` is there.
/// Returns null if that would gain nothing.
///
/// Across the back edge, ptxas only understands a wait that leaves nothing in flight. So it comes
/// before the first dot, or together with the first wait if that is one. The refills then move
/// behind it. In tensor memory it always comes before, since another dot may have the same columns.
static Operation *findNextWait(DotWaitOp wait, Value sum) {
  auto needs = [&](Operation &op) {
    return overwritesOperand(&op, wait) || &op == getChain(wait).back() || endsFlight(&op) ||
           uses(&op, sum) || mayReplaceLhs(&op, wait, /*crossesBackEdge=*/true);
  };
  Block &body = *wait->getBlock();
  auto drain = llvm::find_if(body, llvm::IsaPred<DotWaitOp>);
  auto early = llvm::make_range(body.begin(), drain);
  if (cast<DotWaitOp>(*drain).getPending() == 0 && getColumns(getChain(wait).front()).empty() &&
      llvm::none_of(early, llvm::IsaPred<AsyncWaitOp>) &&
      llvm::all_of(early, [&](Operation &op) { return isRefill(&op) || !needs(op); })) {
    Operation *point = drain->getNextNode();
    for (Operation &op : llvm::make_early_inc_range(early))
      if (isRefill(&op) || isa<AsyncCommitOp>(op))
        op.moveBefore(point);
    return drain->getNextNode();
  }
  auto point = llvm::find_if(body, [&](Operation &op) { return isa<AsyncDotOp>(op) || needs(op); });
  return std::any_of(body.begin(), point, llvm::IsaPred<LocalLoadOp, LoadOp, TmemLoadOp>) ? &*point
                                                                                          : nullptr;
}

void waitInNextIteration(scf::ForOp loop) {
  Block &body = *loop.getBody();
  DotWaitOp wait = llvm::to_vector(body.getOps<DotWaitOp>()).back();
  if (!wait->hasOneUse() || *wait->user_begin() != body.getTerminator())
    return;
  auto releases = llvm::make_range(std::next(wait->getIterator()), std::prev(body.end()));
  // A buffer of the iteration would have to last all through the loop, beside any others.
  auto sharesMemory = [&](Operation &op) {
    return isa<ConvertLayoutOp, GatherOp>(op) ||
           (isa<LocalAllocOp>(op) && !llvm::is_contained(wait.getBuffers(), op.getResult(0)));
  };
  auto isLocal = [&](Value buffer) { return !loop.isDefinedOutsideOfLoop(buffer); };
  if (!llvm::all_of(releases, [&](Operation &op) { return releasesOperand(&op, wait); }) ||
      (llvm::any_of(wait.getBuffers(), isLocal) && llvm::any_of(body, sharesMemory)))
    return;

  unsigned position = wait->use_begin()->getOperandNumber();
  Operation *point = findNextWait(wait, loop.getRegionIterArg(position));
  if (!point)
    return;

  for (Value buffer : wait.getBuffers())
    if (isLocal(buffer))
      buffer.getDefiningOp()->moveBefore(loop);
  auto arrivals =
      llvm::map_to_vector(releases, [](Operation &op) { return cast<MbarrierArriveOp>(op); });
  wait.replaceAllUsesWith(wait.getValue());
  OpBuilder within(point), after(loop->getNextNode());
  auto waitFor = [&](OpBuilder &builder, Value sum) {
    auto later = DotWaitOp::create(builder, wait.getLoc(), 0, sum, wait.getBuffers());
    sum.replaceAllUsesExcept(later, later);
  };
  waitFor(within, loop.getRegionIterArg(position));
  waitFor(after, loop.getResult(position));
  wait.erase();
  for (MbarrierArriveOp arrival : arrivals) {
    releaseInNextIteration(loop, arrival.getMbarriers(), arrival.getStage(), point, after);
    arrival.erase();
  }
}

} // namespace ridge::gpu
