#include "lib/gpu/planning/LoopCarried.h"

using namespace mlir;

namespace ridge::gpu {

SmallVector<Value> carry(scf::ForOp &loop, ValueRange initial) {
  // Upstream's `replaceWithAdditionalIterOperands` makes new block arguments, but callers hold on
  // to the old ones, as the coordinates of a TMA box do. So the body moves over whole.
  OpBuilder builder(loop);
  SmallVector<Value> all = loop.getInitArgs();
  llvm::append_range(all, initial);
  auto grown =
      scf::ForOp::create(builder, loop.getLoc(), loop.getLowerBound(), loop.getUpperBound(),
                         loop.getStep(), all, /*bodyBuilder=*/nullptr, loop.getUnsignedCmp());
  grown->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
  grown.getRegion().takeBody(loop.getRegion());
  auto yield = cast<scf::YieldOp>(grown.getBody()->getTerminator());
  for (Value value : initial)
    yield.getResultsMutable().append(grown.getBody()->addArgument(value.getType(), value.getLoc()));
  loop->replaceAllUsesWith(grown.getResults().take_front(loop.getNumResults()));
  std::exchange(loop, grown).erase();
  return llvm::to_vector_of<Value>(loop.getRegionIterArgs().take_back(initial.size()));
}

void update(scf::ForOp loop, ValueRange variables, ValueRange next) {
  for (auto [variable, value] : llvm::zip_equal(variables, next))
    loop.getTiedLoopYieldedValue(cast<BlockArgument>(variable))->set(value);
}

void eraseCarried(scf::ForOp loop, const BitVector &numbers) {
  if (numbers.none())
    return;
  loop.getBody()->getTerminator()->eraseOperands(numbers);
  for (int number = numbers.find_last(); number >= 0; number = numbers.find_prev(number)) {
    loop.getBody()->eraseArgument(loop.getNumInductionVars() + number);
    loop.getInitArgsMutable().erase(number);
  }
  IRRewriter(loop.getContext()).eraseOpResults(loop, numbers);
}

std::pair<Value, Value> getStageAfter(OpBuilder &builder, Location loc, Value stage, int length) {
  if (length == 1)
    return {stage, arith::ConstantIntOp::create(builder, loc, 1, 1)};
  auto getIndex = [&](int value) { return arith::ConstantIntOp::create(builder, loc, value, 32); };
  Value next = arith::AddIOp::create(builder, loc, stage, getIndex(1));
  Value wraps =
      arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, next, getIndex(length));
  return {arith::SelectOp::create(builder, loc, wraps, getIndex(0), next), wraps};
}

SmallVector<DotWaitOp> findDeferrableWaits(scf::ForOp loop, function_ref<bool(Value)> staysPut) {
  SmallVector<DotWaitOp> waits;
  loop.walk([&](DotWaitOp wait) { waits.push_back(wait); });
  auto isDeferrable = [&](DotWaitOp wait) {
    auto dot = wait.getValue().getDefiningOp<AsyncDotOp>();
    auto sum = dyn_cast<BlockArgument>(dot.getAccumulator());
    return sum && sum.getOwner() == loop.getBody() && sum.hasOneUse() && wait->hasOneUse() &&
           loop.getTiedLoopYieldedValue(sum)->get() == wait.getResult() &&
           isa<MemDescType>(dot.getLhs().getType()) && llvm::all_of(wait.getBuffers(), staysPut);
  };
  if (!llvm::all_of(waits, isDeferrable))
    waits.clear();
  return waits;
}

void deferWaits(scf::ForOp loop, ArrayRef<DotWaitOp> waits, OpBuilder &builder) {
  for (DotWaitOp wait : waits) {
    wait.setPending(waits.size());
    Value sum = loop.getResult(wait->use_begin()->getOperandNumber());
    auto last = DotWaitOp::create(builder, wait.getLoc(), 0, sum, wait.getBuffers());
    sum.replaceAllUsesExcept(last, last);
  }
}

void releaseInNextIteration(scf::ForOp &loop, Value mbarriers, Value stage, Operation *point,
                            OpBuilder &after) {
  Location loc = loop.getLoc();
  OpBuilder before(loop);
  Value none = arith::ConstantIntOp::create(before, loc, -1, 32);
  auto release = [&](OpBuilder &builder, Value held) {
    Value exists = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::ne, held, none);
    MbarrierArriveOp::create(builder, loc, mbarriers, held, exists);
  };
  Value previous = carry(loop, none).front();
  update(loop, previous, stage);
  OpBuilder within(point);
  release(within, previous);
  release(after, loop.getResults().back());
}

} // namespace ridge::gpu
