#include "lib/cpu/planning/PaddingPlan.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/Nesting.h"
#include "lib/analysis/Ranges.h"
#include "lib/cpu/planning/TileExpression.h"

#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::cpu {

/// The first of `limit`, and of the values that it is a minimum of, that is `suitable`; or null.
static Value findLooser(Value limit, function_ref<bool(Value)> suitable, int depth = 4) {
  if (!limit || suitable(limit))
    return limit;
  auto least = limit.getDefiningOp<arith::MinSIOp>();
  if (!least || depth == 0)
    return {};
  Value found = findLooser(least.getLhs(), suitable, depth - 1);
  return found ? found : findLooser(least.getRhs(), suitable, depth - 1);
}

void meet(Limits &limits, const Limits &other) {
  for (auto [limit, otherLimit] : llvm::zip_equal(limits, other))
    limit = findLooser(limit, [&](Value own) {
      return findLooser(otherLimit, [&](Value common) { return common == own; }) != nullptr;
    });
}

/// Null, or the `n` if a reduction takes `where(i < n, term, neutral)`, and at least one term. Its
/// nest may run past `n`, and so must compute the `where` itself: a stored one would end in
/// leftovers.
static Value findEndOfTerms(ReduceOp reduce, const FusionPlan &fusion) {
  auto guard = reduce.getSources()[0].getDefiningOp<arith::SelectOp>();
  SplatElementsAttr other;
  if (!guard || fusion.isStored(guard) || !isTile(guard.getCondition()) ||
      !matchPattern(guard.getFalseValue(), m_Constant(&other)) ||
      other.getSplatValue<Attribute>() != findNeutralElement(reduce.getCombiner()))
    return {};
  std::optional<UpperBound> bound = UpperBound::match(TileRef::of(guard.getCondition()));
  if (!bound || bound->loop != static_cast<int>(reduce.getAxis()))
    return {};
  llvm::ConstantRange range = getRange(bound->limit);
  int64_t size = getShape(guard.getType())[bound->loop];
  return range.getSignedMin().sge(1) && range.getSignedMax().sle(size) ? bound->limit : Value();
}

PaddingPlan::PaddingPlan(func::FuncOp kernel, const FusionPlan &fusion)
    : hasDots(containsOp<DotOp>(kernel)) {
  do {
    hasChanged = false;
    kernel.walk<WalkOrder::PreOrder, ReverseIterator>([&](Operation *op) { visit(op, fusion); });
  } while (hasChanged);
}

Limits PaddingPlan::get(Value tile) const {
  auto found = limits.find(tile);
  return found != limits.end() ? found->second : Limits(getShape(tile.getType()).size());
}

/// Empty limits ask for the whole tile.
void PaddingPlan::require(Value value, Limits needed) {
  if (!value || !isTile(value))
    return;
  needed.resize(getShape(value.getType()).size());
  Operation *origin = value.getDefiningOp();
  if (!origin)
    origin = value.getParentBlock()->getParentOp();
  for (Value &limit : needed)
    limit = findLooser(limit, [&](Value own) { return dominance.properlyDominates(own, origin); });
  auto [entry, isNew] = limits.try_emplace(value, needed);
  Limits before = entry->second;
  meet(entry->second, needed);
  hasChanged |= isNew || before != entry->second;
}

/// `to` is needed wherever `from` is.
void PaddingPlan::forward(Value from, Value to) {
  if (limits.contains(from))
    require(to, get(from));
}

void PaddingPlan::visitPointwise(Value result) {
  Limits needed = get(result);
  for (const TileRef &input : getInputs(TileRef::of(result))) {
    Limits inherited;
    for (int axis : input.loops)
      inherited.push_back(axis >= 0 ? needed[axis] : Value());
    require(input.value, inherited);
  }
}

void PaddingPlan::visit(Operation *op, const FusionPlan &fusion) {
  if (isPointwise(op) && !isa<LoadOp>(op)) {
    for (Value result : op->getResults())
      visitPointwise(result);
    return;
  }
  auto requireAll = [&](ValueRange values) {
    for (Value value : values)
      require(value, {});
  };
  TypeSwitch<Operation *>(op)
      .Case([&](StoreOp store) {
        Access access = *Access::of(store);
        Limits stored(access.shape().size());
        for (auto [axis, limit] : llvm::enumerate(stored))
          if (access.hasUpperBound(axis))
            limit = access.upper[axis];
        require(store.getValue(), stored);
        requireAll({store.getAddress(), store.getMask()});
      })
      .Case([&](ViewOp view) {
        if (!view.getOffsets())
          return;
        Limits used(view.getUpper().size());
        int axis = getVectorAxis(getShape(view.getOffsets().getType()));
        if (!hasDots && axis >= 0 && !matchPattern(view.getUpper()[axis], m_Constant()))
          used[axis] = view.getUpper()[axis];
        require(view.getOffsets(), used);
      })
      .Case([&](PermuteOp permute) {
        Limits needed = get(permute), source(needed.size());
        for (auto [limit, axis] : llvm::zip_equal(needed, permute.getOrder()))
          source[axis] = limit;
        require(permute.getSource(), source);
      })
      .Case([&](DotOp dot) {
        Limits lhs = get(dot), rhs = lhs;
        require(dot.getAccumulator(), lhs);
        lhs.back() = rhs[rhs.size() - 2] = nullptr;
        require(dot.getLhs(), lhs);
        require(dot.getRhs(), rhs);
      })
      .Case([&](ReduceOp reduce) {
        // A combiner that loops or asserts must never see the leftovers in padding.
        if (!isElementwise(reduce.getCombiner()))
          return requireAll(reduce.getSources());
        Value end = findEndOfTerms(reduce, fusion);
        if (end)
          require(reduce.getSources()[0].getDefiningOp<arith::SelectOp>().getCondition(), {});
        for (Value result : reduce.getResults()) {
          Limits needed = get(result);
          needed.insert(needed.begin() + reduce.getAxis(), end);
          for (Value source : reduce.getSources())
            require(source, needed);
        }
      })
      .Case([&](ScanOp scan) {
        if (scan.getNumResults() > 1 || !isElementwise(scan.getCombiner()))
          return requireAll(scan.getSources());
        Limits needed = get(scan.getResult(0));
        if (scan.getReverse())
          needed[scan.getAxis()] = nullptr;
        require(scan.getSources()[0], needed);
      })
      .Case([&](scf::ForOp loop) {
        for (auto [initial, carried, next, result] :
             llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(), loop.getYieldedValues(),
                             loop.getResults())) {
          forward(result, carried);
          forward(carried, next);
          forward(carried, initial);
        }
      })
      .Case([&](scf::YieldOp yield) {
        if (!isa<scf::ForOp>(yield->getParentOp()))
          requireAll(yield.getOperands());
      })
      .Default([&](Operation *) { requireAll(op->getOperands()); });
}

} // namespace ridge::cpu
