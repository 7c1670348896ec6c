#include "lib/analysis/Access.h"
#include "lib/analysis/AxisAnalysis.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_EXPOSEPADDING
#include "lib/cpu/Passes.h.inc"

static bool areEqual(Value a, Value b) {
  std::optional<int64_t> constant = getConstantIntValue(a);
  return constant ? constant == getConstantIntValue(b) : stripExtension(a) == stripExtension(b);
}

/// Moves a wrap that is the same in every iteration out of `loop`, and returns whether `value` then
/// lies outside. A remainder cannot trap on the CPU, so it may run even if the loop does not.
static bool hoist(Value value, scf::ForOp loop) {
  if (loop.isDefinedOutsideOfLoop(value))
    return true;
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<arith::RemSIOp, arith::ExtSIOp, SplatOp, ReshapeOp>(op) ||
      !llvm::all_of(op->getOperands(), [&](Value operand) { return hoist(operand, loop); }))
    return false;
  loop.moveOutOfLoop(op);
  return true;
}

/// Replaces `range % n` by `range`, if no store keeps the positions at which the two differ.
static void unwrap(arith::RemSIOp wrap, const AxisAnalysis &facts, DominanceInfo &dominance) {
  std::optional<BlockRange> range = BlockRange::find(wrap.getLhs());
  if (!range || !isSplat(wrap.getRhs()) || !facts.get(range->start).isNonNegative ||
      facts.get(range->start, 0).divisibility < range->size)
    return;
  while (auto loop = dyn_cast<scf::ForOp>(wrap->getParentOp()))
    if (!hoist(wrap, loop))
      break;
  std::optional<ParallelAxis> axis = ParallelAxis::of(range->tile, range->axis);
  if (!axis)
    return;
  ImplicitLocOpBuilder builder(wrap.getLoc(), wrap);
  Value size = getSplatScalar(builder, wrap.getRhs());

  // What one iteration of a loop around the wrap computes must not reach another one's stores.
  auto outlivesIteration = [&](const std::pair<Value, int> &tile) {
    return tile.first.getDefiningOp() && tile.first.getDefiningOp()->isProperAncestor(wrap);
  };
  auto keepsWrapped = [&](Operation *access) {
    Value limit = isa<StoreOp>(access) ? axis->findLimit(access, *range) : size;
    return !limit || !areEqual(limit, size);
  };
  if (llvm::any_of(axis->tiles, outlivesIteration) || llvm::any_of(axis->accesses, keepsWrapped))
    return;

  Value start = size.getType().isInteger(64) ? extendTo64(builder, range->start) : range->start;
  for (Operation *access : axis->accesses)
    if (isa<LoadOp>(access) && dominance.properlyDominates(wrap.getResult(), access))
      maskFrom(access, axis->getAxisOf(access), start, size);
  wrap.replaceAllUsesWith(wrap.getLhs());
}

/// The part of a mask that turns whole rows off by comparing loaded data; or null.
static Value findLoadedRowMask(Value mask) {
  auto keepsRows = [](Value term) {
    return !term.getDefiningOp<ReshapeOp>() || getShape(term.getType()).back() == 1;
  };
  for (arith::CmpIOp compare : findComparisons(mask, keepsRows)) {
    ArrayRef<int64_t> shape = getShape(compare.getType());
    if (shape.front() != getShape(mask.getType()).front() ||
        shape.front() != ShapedType::getNumElements(shape))
      continue;
    Value data = stripExtension(compare.getLhs());
    while (isa_and_present<ReshapeOp, arith::ExtSIOp>(data.getDefiningOp()))
      data = data.getDefiningOp()->getOperand(0);
    if (data.getDefiningOp<LoadOp>())
      return compare;
  }
  return {};
}

/// Bounds a store's rows by the last one that its mask leaves on.
static void boundRows(StoreOp store) {
  bool isMaskedMatrix = store.getMask() && isTile(store.getAddress()) &&
                        getShape(store.getValue().getType()).size() == 2;
  Value rows = isMaskedMatrix ? findLoadedRowMask(store.getMask()) : Value();
  if (!rows)
    return;
  ImplicitLocOpBuilder builder(rows.getLoc(), rows.getContext());
  builder.setInsertionPointAfterValue(rows);
  auto line = RankedTensorType::get(getShape(rows.getType()).front(), builder.getI32Type());
  Value ends = arith::SelectOp::create(
      builder, builder.createOrFold<ReshapeOp>(line.clone(builder.getI1Type()), rows),
      arith::AddIOp::create(builder, ArangeOp::create(builder, line),
                            makeInteger(builder, line, 1)),
      makeInteger(builder, line, 0));
  maskFrom(store, 0, {}, buildLargest(builder, ends));
}

/// If a condition of an access's mask is `range // d // e < n`, with any number of divisors, adds
/// the bound `range < n * d * e` that follows from it.
static void boundByQuotient(Operation *access, const TileRef &condition,
                            const AxisAnalysis &facts) {
  auto compare = condition.value.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getPredicate() != arith::CmpIPredicate::slt ||
      !isSplat(compare.getRhs()) || !getElementTypeOrSelf(compare.getRhs()).isInteger(32))
    return;
  SmallVector<Value> divisors;
  TileRef index = stripRearrangements({compare.getLhs(), condition.loops});
  while (auto division = index.value.getDefiningOp<arith::DivSIOp>()) {
    divisors.push_back(division.getRhs());
    index = stripRearrangements({division.getLhs(), index.loops});
  }
  std::optional<BlockRange> range = BlockRange::match(index.value);
  if (divisors.empty() || !llvm::all_of(divisors, isSplat) || !range ||
      facts.get(range->start, 0).divisibility < range->size)
    return;
  // Only the end of K saves a load any work that the stores' bounds do not.
  if (isa<LoadOp>(access) && !isa<scf::ForOp>(range->start.getParentBlock()->getParentOp()))
    return;

  ImplicitLocOpBuilder builder(compare.getLoc(), access);
  auto widen = [&](Value splat) { return extendTo64(builder, getSplatScalar(builder, splat)); };
  auto constant = [&](int64_t value) { return makeInteger(builder, builder.getI64Type(), value); };
  Value limit = widen(compare.getRhs()), noLimit = constant(int64_t{1} << 31);
  for (Value divisor : llvm::map_to_vector(divisors, widen)) {
    limit = builder.createOrFold<arith::MaxSIOp>(limit, constant(0));
    limit = builder.createOrFold<arith::MinSIOp>(
        builder.createOrFold<arith::MulIOp>(limit, divisor), noLimit);
    limit = builder.createOrFold<arith::SelectOp>(
        builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sgt, divisor, constant(0)), limit,
        noLimit);
  }
  maskFrom(access, index.loops[range->axis], extendTo64(builder, range->start), limit);
}

namespace {

struct ExposePadding : impl::ExposePaddingBase<ExposePadding> {
  void runOnOperation() override {
    SmallVector<arith::RemSIOp> wraps;
    SmallVector<StoreOp> stores;
    SmallVector<Operation *> accesses;
    bool hasDot = false;
    getOperation().walk([&](Operation *op) {
      if (auto wrap = dyn_cast<arith::RemSIOp>(op); wrap && isTile(wrap))
        wraps.push_back(wrap);
      if (auto store = dyn_cast<StoreOp>(op))
        stores.push_back(store);
      if (isa<LoadOp, StoreOp>(op) && getShape(op->getOperand(0).getType()).size() == 2)
        accesses.push_back(op);
      hasDot |= isa<DotOp>(op);
    });
    for (arith::RemSIOp wrap : wraps)
      unwrap(wrap, getAnalysis<AxisAnalysis>(), getAnalysis<DominanceInfo>());
    if (!hasDot)
      return;
    llvm::for_each(stores, boundRows);
    for (Operation *access : accesses)
      for (const TileRef &condition : getConditions(Access::of(access)->mask))
        boundByQuotient(access, condition, getAnalysis<AxisAnalysis>());
  }
};

} // namespace

} // namespace ridge::cpu
