#include "lib/cpu/Machine.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/Accumulation.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_UNROLLACCUMULATIONS
#include "lib/cpu/Passes.h.inc"

static constexpr int64_t kFactor = 4, kMaxStep = 1 << 20;
/// With more work than this, the stores to the arena no longer matter.
static constexpr int kMaxCost = 5;

static bool isWorthUnrolling(scf::ForOp loop, const Machine &machine) {
  int64_t step = getConstantIntValue(loop.getStep()).value_or(0);
  auto tiles = llvm::filter_to_vector(loop.getResults(), isTile);
  Type counter = loop.getStep().getType();
  if (step <= 0 || step > kMaxStep || loop.getUnsignedCmp() || tiles.size() != 1 ||
      !(counter.isInteger(32) || counter.isInteger(64)))
    return false;
  auto type = cast<RankedTensorType>(tiles[0].getType());
  int64_t bytes = type.getNumElements() * getElementBytes(type);
  if (bytes <= kMaxHeldVectors * machine.lanes(1) || bytes != getRowBytes(type))
    return false;
  int cost = 0;
  bool loadsTile = false;
  for (Operation &op : loop.getBody()->without_terminator()) {
    auto load = dyn_cast<LoadOp>(op);
    if (load ? load.getIsVolatile() : op.getNumRegions() > 0 || !isMemoryEffectFree(&op))
      return false;
    if (llvm::none_of(op.getResults(), isTile))
      continue;
    if (!isPointwise(&op))
      return false;
    cost += getCost(&op);
    loadsTile |= load != nullptr;
  }
  return loadsTile && cost <= kMaxCost;
}

/// `loop` is left with the last few iterations.
static void unroll(scf::ForOp loop) {
  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  int64_t step = *getConstantIntValue(loop.getStep());
  auto steps = [&](int64_t count) {
    return makeInteger(builder, loop.getStep().getType(), count * step);
  };
  // As an unsigned number, this difference is exact.
  Value begin = loop.getLowerBound(),
        end = arith::MaxSIOp::create(builder, begin, loop.getUpperBound());
  Value length = builder.createOrFold<arith::SubIOp>(end, begin);
  end =
      arith::SubIOp::create(builder, end, arith::RemUIOp::create(builder, length, steps(kFactor)));
  auto cloneBody = [&](OpBuilder &, Location, Value counter, ValueRange initial) {
    SmallVector<Value> carried(initial);
    for (int64_t turn : llvm::seq(kFactor)) {
      IRMapping copies;
      copies.map(loop.getInductionVar(), builder.createOrFold<arith::AddIOp>(counter, steps(turn)));
      copies.map(loop.getRegionIterArgs(), carried);
      for (Operation &op : loop.getBody()->without_terminator())
        builder.clone(op, copies);
      for (auto [value, next] : llvm::zip_equal(carried, loop.getYieldedValues()))
        value = copies.lookupOrDefault(next);
    }
    scf::YieldOp::create(builder, carried);
  };
  auto unrolled =
      scf::ForOp::create(builder, begin, end, steps(kFactor), loop.getInitArgs(), cloneBody);
  loop.setLowerBound(end);
  loop.getInitArgsMutable().assign(unrolled.getResults());
}

namespace {

struct UnrollAccumulations : impl::UnrollAccumulationsBase<UnrollAccumulations> {
  using UnrollAccumulationsBase::UnrollAccumulationsBase;

  void runOnOperation() override {
    Machine machine = Machine::forTarget({.vectorBits = vectorBits});
    getOperation().walk([&](scf::ForOp loop) {
      if (isWorthUnrolling(loop, machine))
        unroll(loop);
    });
  }
};

} // namespace

} // namespace ridge::cpu
