#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/DotBlocking.h"
#include "lib/cpu/planning/TileExpression.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_TRANSPOSEDOTS
#include "lib/cpu/Passes.h.inc"

/// A dot with a shorter side has paths of its own, which depend on which side that is.
static constexpr int64_t kMinSide = 32;

/// The step between neighbours along `axis` in the load behind an operand; -1 if it is not known.
static int64_t findStep(Value operand, int axis) {
  LoadOp load = findSourceLoad(operand, axis);
  return load ? findUsualStep(load.getAddress(), axis).value_or(-1) : -1;
}

/// The store that is all that uses `tile`, through elementwise ops; or null.
static StoreOp findOnlyStore(Value tile) {
  while (tile.hasOneUse() && isElementwise(*tile.user_begin()))
    tile = tile.user_begin()->getResult(0);
  return tile.hasOneUse() ? dyn_cast<StoreOp>(*tile.user_begin()) : nullptr;
}

static bool sparesTranspositions(DotOp dot, StoreOp store) {
  // The rows of such an operand may be mostly padding, which only rows are spared.
  bool hasPlainRows =
      findStep(dot.getLhs(), 1) == 1 && !llvm::is_contained({1, 2}, findStep(dot.getLhs(), 0));
  return std::min(dot.getM(), dot.getN()) >= kMinSide && !hasPlainRows &&
         findStep(dot.getRhs(), 0) == 1 && findUsualStep(store.getAddress(), 0) == 1 &&
         findUsualStep(store.getAddress(), 1) != 1;
}

static bool hasOneColumn(StoreOp store) {
  return llvm::any_of(getConditions(store.getMask()), [](const TileRef &condition) {
    auto compare = condition.value.getDefiningOp<arith::CmpIOp>();
    APInt limit;
    return compare && compare.getPredicate() == arith::CmpIPredicate::slt &&
           matchPattern(compare.getRhs(), m_ConstantInt(&limit)) && limit == 1 &&
           countsUp({compare.getLhs(), condition.loops}, 1);
  });
}

static void transposeIfBetter(DotOp dot) {
  if (dot.getType().getRank() != 2)
    return;
  SmallVector<Value> sums{dot};
  OpOperand *initial = &dot.getAccumulatorMutable();
  if (accumulatesInLoop(dot)) {
    auto loop = cast<scf::ForOp>(dot->getParentOp());
    auto carried = cast<BlockArgument>(dot.getAccumulator());
    sums.append({carried, loop.getTiedLoopResult(carried)});
    initial = loop.getTiedLoopInit(carried);
  }
  StoreOp store = findOnlyStore(sums.back());
  if (!store || !(sparesTranspositions(dot, store) || hasOneColumn(store)))
    return;

  OpBuilder builder(dot);
  auto transpose = [&](Value tile) {
    return builder.createOrFold<PermuteOp>(dot.getLoc(), tile, ArrayRef{1, 0});
  };
  Value lhs = transpose(dot.getRhs()), rhs = transpose(dot.getLhs());
  // One column is contiguous as a row too, and a thin dot needs it as that.
  if (auto load = dot.getRhs().getDefiningOp<LoadOp>();
      load && hasOneColumn(store) && !load.getIsVolatile()) {
    builder.setInsertionPoint(load);
    auto turn = [&](Value tile) { return tile && isTile(tile) ? transpose(tile) : tile; };
    Value address = turn(load.getAddress()), mask = turn(load.getMask());
    lhs = LoadOp::create(builder, load.getLoc(), address, mask, turn(load.getOther()));
  }
  dot.getLhsMutable().set(lhs);
  dot.getRhsMutable().set(rhs);
  builder.setInsertionPoint(initial->getOwner());
  initial->set(transpose(initial->get()));
  for (Value sum : sums)
    sum.setType(initial->get().getType());
  OpOperand &use = *sums.back().use_begin();
  builder.setInsertionPointAfterValue(sums.back());
  use.set(transpose(sums.back()));
}

namespace {

struct TransposeDots : impl::TransposeDotsBase<TransposeDots> {
  void runOnOperation() override { getOperation().walk(transposeIfBetter); }
};

} // namespace
} // namespace ridge::cpu
