#include "lib/cpu/Passes.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/Accumulation.h"
#include "lib/cpu/transforms/MatrixAndVector.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_RAISEUPDATES
#define GEN_PASS_DEF_RAISEHISTOGRAMS
#define GEN_PASS_DEF_SUMEARLY
#include "lib/cpu/Passes.h.inc"

static void raiseUpdate(AtomicRMWOp atomic) {
  // Other processes and devices know nothing of the locks that guard an update.
  if (!atomic->use_empty() || atomic.getScope() == MemoryScope::System ||
      llvm::is_contained({AtomicKind::Exchange, AtomicKind::Load, AtomicKind::Store},
                         atomic.getKind()) ||
      isFloat8(atomic.getType()))
    return;
  OpBuilder builder(atomic);
  StoreOp::create(builder, atomic.getLoc(), atomic.getAddress(), atomic.getValue(),
                  atomic.getMask())
      ->setAttr(kUpdateAttr, atomic.getKindAttr());
  atomic.erase();
}

/// If `mask` is `common & (bits < 0)`, or its opposite on the right, `common`, which may be null.
static std::optional<Value> matchSignTest(Value mask, Value bits, bool isNegative) {
  auto isTest = [&](Value test) {
    bool isWanted = isNegative;
    if (auto flip = test.getDefiningOp<arith::XOrIOp>();
        flip && matchPattern(flip.getRhs(), m_One())) {
      test = flip.getLhs();
      isWanted = !isWanted;
    }
    auto compare = test.getDefiningOp<arith::CmpIOp>();
    return compare && compare.getLhs() == bits && isZeroTile(compare.getRhs()) &&
           compare.getPredicate() ==
               (isWanted ? arith::CmpIPredicate::slt : arith::CmpIPredicate::sge);
  };
  if (!mask)
    return std::nullopt;
  if (auto both = mask.getDefiningOp<arith::AndIOp>(); both && isTest(both.getRhs()))
    return both.getLhs();
  return isTest(mask) ? std::optional(Value()) : std::nullopt;
}

/// A maximum or minimum of floats comes as two updates of their bits, one for each sign. One loop
/// over both spares the branches on that sign, which no predictor can learn.
static void mergeSigns(StoreOp second) {
  Operation *earlier = second->getPrevNode();
  while (earlier && isMemoryEffectFree(earlier))
    earlier = earlier->getPrevNode();
  auto first = dyn_cast_if_present<StoreOp>(earlier);
  if (!first || first.getAddress() != second.getAddress() || first.getValue() != second.getValue())
    return;
  using enum AtomicKind;
  auto are = [&](AtomicKind a, AtomicKind b) {
    return getUpdateKind(first) == a && getUpdateKind(second) == b;
  };
  std::optional<Value> mask = matchSignTest(first.getMask(), first.getValue(), false);
  if (!(are(MaxSigned, MinUnsigned) || are(MinSigned, MaxUnsigned)) || !mask ||
      mask != matchSignTest(second.getMask(), first.getValue(), true))
    return;
  if (*mask)
    first.getMaskMutable().assign(*mask);
  else
    first.getMaskMutable().clear();
  first->setAttr(kFloatBitsAttr, UnitAttr::get(first.getContext()));
  second.erase();
}

/// For `a == b` where `matches` holds of one side: the other side. Else null.
static Value getComparedWith(Value equality, function_ref<bool(Value)> matches) {
  auto compare = equality.getDefiningOp<arith::CmpIOp>();
  if (!compare || compare.getPredicate() != arith::CmpIPredicate::eq)
    return {};
  return matches(compare.getRhs())   ? compare.getLhs()
         : matches(compare.getLhs()) ? compare.getRhs()
                                     : Value();
}

/// If `count` is the i32 sum of a mask, that mask. Else null.
static Value getCountedMask(Value count) {
  auto sum = count.getDefiningOp<ReduceOp>();
  if (!sum || !isSum(sum) || !getElementTypeOrSelf(count).isInteger(32))
    return {};
  Value terms = sum.getSources()[0];
  if (auto choice = terms.getDefiningOp<arith::SelectOp>())
    return matchPattern(choice.getTrueValue(), m_One()) && isZeroTile(choice.getFalseValue())
               ? choice.getCondition()
               : Value();
  auto ones = terms.getDefiningOp<arith::ExtUIOp>();
  return ones ? ones.getIn() : Value();
}

/// `sum(values[:, None] == arange(bins)[None, :], 0)`, or the same transposed; gives
/// `values[:, None]`.
static Value matchOneHotSum(ReduceOp sum) {
  Value mask = getCountedMask(sum.getResult(0));
  if (!mask || getShape(mask.getType()).size() != 2)
    return {};
  // The line that is repeated along `axis` to make `tile`, or null.
  auto getLine = [](Value tile, int axis) -> Value {
    auto repeat = tile ? tile.getDefiningOp<BroadcastOp>() : nullptr;
    SmallVector<int64_t> shape(repeat ? repeat.getType().getShape() : ArrayRef<int64_t>{0, 0});
    shape[axis] = 1;
    return repeat && getShape(repeat.getSource().getType()) == ArrayRef(shape) ? repeat.getSource()
                                                                               : Value();
  };
  Value values = getComparedWith(mask, [&](Value bins) {
    Value line = getLine(bins, sum.getAxis());
    auto row = line ? stripExtension(line).getDefiningOp<ReshapeOp>() : nullptr;
    return row && stripExtension(row.getSource()).getDefiningOp<ArangeOp>();
  });
  return getLine(values, 1 - sum.getAxis());
}

/// `for i in range(bins): counts = where(arange(bins) == i, sum(values == i), counts)`; gives
/// `values`.
static Value matchLoopOverBins(scf::ForOp loop) {
  ArrayRef<int64_t> shape =
      loop.getNumResults() == 1 ? getShape(loop.getType(0)) : ArrayRef<int64_t>();
  if (shape.size() != 1 || getConstantIntValue(loop.getLowerBound()) != 0 ||
      getConstantIntValue(loop.getStep()) != 1 ||
      getConstantIntValue(loop.getUpperBound()) != shape[0] || !isMemoryEffectFree(loop))
    return {};
  auto isCounter = [&](Value tile) {
    auto splat = tile.getDefiningOp<SplatOp>();
    return splat && stripExtension(splat.getSource()) == loop.getInductionVar();
  };
  auto update = loop.getYieldedValues()[0].getDefiningOp<arith::SelectOp>();
  if (!update || update.getFalseValue() != loop.getRegionIterArg(0))
    return {};
  Value bins = getComparedWith(update.getCondition(), isCounter);
  auto count = update.getTrueValue().getDefiningOp<SplatOp>();
  Value mask = count ? getCountedMask(count.getSource()) : Value();
  Value values = mask ? getComparedWith(mask, isCounter) : Value();
  if (!bins || !bins.getDefiningOp<ArangeOp>() || !values)
    return {};
  // Narrow values are widened where they are compared.
  Operation *widen = values.getDefiningOp();
  if (isa_and_present<arith::ExtSIOp, arith::ExtUIOp>(widen) &&
      !loop.isDefinedOutsideOfLoop(values) && loop.isDefinedOutsideOfLoop(widen->getOperand(0)))
    loop.moveOutOfLoop(widen);
  return loop.isDefinedOutsideOfLoop(values) ? values : Value();
}

/// Where the counts are only added to an array, and few elements fall in each bin, adds each
/// element there at once. That spares clearing and adding the bins. Returns whether it has.
static bool countInPlace(Value counts, Value values) {
  constexpr int64_t kMaxElementsPerBin = 2;
  auto type = cast<RankedTensorType>(values.getType());
  int64_t bins = getShape(counts.getType())[0];
  auto update = counts.hasOneUse() ? dyn_cast<StoreOp>(*counts.user_begin()) : nullptr;
  if (!update || getUpdateKind(update) != AtomicKind::Add ||
      type.getNumElements() > kMaxElementsPerBin * bins)
    return false;
  std::optional<BlockRange> places = BlockRange::match(update.getAddress());
  std::optional<UpperBound> bound =
      update.getMask() ? UpperBound::match(TileRef::of(update.getMask())) : std::nullopt;
  if (!places || (update.getMask() && !bound))
    return false;

  ImplicitLocOpBuilder builder(update.getLoc(), update);
  auto splat = [&](Value scalar) -> Value {
    return SplatOp::create(builder, type.clone(scalar.getType()), scalar);
  };
  Value isOn = arith::CmpIOp::create(builder, arith::CmpIPredicate::ult, values,
                                     makeInteger(builder, type, bins));
  if (bound) {
    Value bin = values;
    if (!type.getElementType().isInteger(32))
      bin = arith::TruncIOp::create(builder, type.clone(builder.getI32Type()), values);
    isOn = arith::AndIOp::create(
        builder, isOn,
        arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, bin, splat(bound->limit)));
  }
  Value start = splat(places->start);
  update.getAddressMutable().assign(AddPtrOp::create(builder, start.getType(), start, values));
  update.getValueMutable().assign(makeInteger(builder, type.clone(builder.getI32Type()), 1));
  update.getMaskMutable().assign(isOn);
  counts.getDefiningOp()->erase();
  return true;
}

static void raiseHistogram(Operation *op) {
  Value values = isa<ReduceOp>(op)     ? matchOneHotSum(cast<ReduceOp>(op))
                 : isa<scf::ForOp>(op) ? matchLoopOverBins(cast<scf::ForOp>(op))
                                       : Value();
  if (!values || getElementBytes(values.getType()) < 4)
    return;
  IRRewriter rewriter(op);
  auto tile = cast<RankedTensorType>(values.getType());
  values =
      rewriter.createOrFold<ReshapeOp>(op->getLoc(), tile.clone(tile.getNumElements()), values);
  if (!countInPlace(op->getResult(0), values))
    rewriter.replaceOpWithNewOp<HistogramOp>(op, op->getResult(0).getType(), values);
}

static llvm::SetVector<Value> getConjuncts(Value mask) {
  llvm::SetVector<Value> parts;
  parts.insert(mask);
  for (size_t next = 0; next < parts.size(); ++next)
    if (auto both = parts[next].getDefiningOp<arith::AndIOp>())
      parts.insert_range(both->getOperands());
  parts.remove_if([](Value part) { return part.getDefiningOp<arith::AndIOp>() != nullptr; });
  return parts;
}

/// Whether `guard` carries a sum that starts at +0.0. That is never -0.0, so +0.0 leaves it as it
/// is.
static bool sumsFromZero(arith::SelectOp guard) {
  auto total = dyn_cast<BlockArgument>(guard.getFalseValue());
  auto loop = dyn_cast<scf::ForOp>(guard->getParentOp());
  return total && loop && loop.getTiedLoopInit(total) &&
         guard.getTrueValue().getDefiningOp<arith::AddFOp>() &&
         loop.getTiedLoopYieldedValue(total)->get() == guard &&
         matchPattern(loop.getTiedLoopInit(total)->get(), m_PosZeroFloat());
}

/// `where(mask, total + load(p, mask), total)` is `total + load(p, mask, other=-0.0)`, which needs
/// no mask within the load's bounds. A load that masks more must have such an `other` already.
static void dropGuard(arith::SelectOp guard) {
  Operation *add = guard.getTrueValue().getDefiningOp();
  if (!isTile(guard) || !add || add->getNumOperands() != 2 || !add->hasOneUse() ||
      !llvm::is_contained(add->getOperands(), guard.getFalseValue()))
    return;
  Value term = add->getOperand(add->getOperand(0) == guard.getFalseValue());
  if (auto widen = term.getDefiningOp<arith::ExtFOp>(); widen && term.hasOneUse())
    term = widen.getIn();
  auto load = term.getDefiningOp<LoadOp>();
  if (!load || !load->hasOneUse() || !load.getMask() || isFloat8(load.getType()))
    return;
  TypedAttr neutral = findNeutralElement(add, getElementTypeOrSelf(term));
  if (!neutral ||
      !llvm::set_is_subset(getConjuncts(guard.getCondition()), getConjuncts(load.getMask())))
    return;
  SplatElementsAttr other;
  bool isOtherNeutral = load.getOther() ? matchPattern(load.getOther(), m_Constant(&other)) &&
                                              other.getSplatValue<TypedAttr>() == neutral
                                        : sumsFromZero(guard);
  if (load.getMask() != guard.getCondition() && !isOtherNeutral)
    return;
  OpBuilder builder(load);
  load.getOtherMutable().assign(arith::ConstantOp::create(
      builder, load.getLoc(), DenseElementsAttr::get(cast<ShapedType>(term.getType()), neutral)));
  guard.replaceAllUsesWith(guard.getTrueValue());
  guard.erase();
}

/// Summing a row of this length takes less time than adding it to one in the arena.
static constexpr int64_t kMinLongRow = 128;

static void sumEarly(ReduceOp sum) {
  auto total = dyn_cast<OpResult>(sum.getSources()[0]);
  auto loop = total ? dyn_cast<scf::ForOp>(total.getOwner()) : nullptr;
  if (!loop)
    return;
  BlockArgument carried = loop.getRegionIterArg(total.getResultNumber());
  OpOperand &initial = *loop.getTiedLoopInit(carried);
  std::optional<Accumulation> found = Accumulation::match(carried);
  SplatElementsAttr start;
  if (!found || !found->last || !matchPattern(initial.get(), m_Constant(&start)))
    return;
  Operation *add = found->combine;
  arith::SelectOp guard = found->guard;
  OpOperand &term = *found->term;
  ArrayRef<int64_t> shape = getShape(total.getType());
  if (static_cast<int>(sum.getAxis()) >= getVectorAxis(shape) &&
      shape[sum.getAxis()] < kMinLongRow &&
      (guard || !isSum(sum) || !MatrixAndVector::match(term.get(), sum.getAxis())))
    return;

  OpBuilder builder(loop);
  if (guard) {
    TypedAttr neutral = findNeutralElement(sum.getCombiner());
    guard.getFalseValueMutable().set(arith::ConstantOp::create(
        builder, sum.getLoc(), DenseElementsAttr::get(start.getType(), neutral)));
    guard.replaceAllUsesWith(add->getResult(0));
    guard.getTrueValueMutable().set(term.get());
    term.set(guard);
    add->moveAfter(guard);
  }
  Type sums = sum.getResult(0).getType();
  initial.set(arith::ConstantOp::create(builder, sum.getLoc(),
                                        isa<ShapedType>(sums)
                                            ? TypedAttr(start.resizeSplat(cast<ShapedType>(sums)))
                                            : start.getSplatValue<TypedAttr>()));
  for (Value tile : {Value(carried), Value(add->getResult(0)), Value(total)})
    tile.setType(sums);
  sum.getResult(0).replaceAllUsesWith(total);
  sum->moveBefore(add);
  sum->setOperand(0, term.get());
  term.set(sum.getResult(0));
}

namespace {

struct SumEarly : impl::SumEarlyBase<SumEarly> {
  void runOnOperation() override {
    getOperation().walk(dropGuard);
    SmallVector<ReduceOp> reductions;
    getOperation().walk([&](ReduceOp reduce) { reductions.push_back(reduce); });
    llvm::for_each(reductions, sumEarly);
  }
};

struct RaiseUpdates : impl::RaiseUpdatesBase<RaiseUpdates> {
  void runOnOperation() override {
    getOperation().walk(raiseUpdate);
    getOperation().walk(mergeSigns);
  }
};

struct RaiseHistograms : impl::RaiseHistogramsBase<RaiseHistograms> {
  void runOnOperation() override { getOperation().walk(raiseHistogram); }
};

} // namespace

} // namespace ridge::cpu
