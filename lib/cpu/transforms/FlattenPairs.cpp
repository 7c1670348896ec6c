#include "lib/analysis/AxisAnalysis.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/FlattenRows.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_FLATTENPAIRS
#include "lib/cpu/Passes.h.inc"

/// The type of a tile whose last axis holds `halves`' elements in pairs.
static RankedTensorType getPairedType(Type halves) {
  SmallVector<int64_t> shape(getShape(halves));
  shape.back() *= 2;
  return cast<RankedTensorType>(halves).clone(shape);
}

/// Whether `access` reaches every other element along `axis`, in rows that differ only in where
/// they begin.
static bool hasStrideOfTwo(const Access &access, int axis) {
  return access.isView() && axis >= 0 && access.constantStride(axis) == 2 && !access.mask &&
         (!access.offsets || isUniformAlong(access.offsets, axis));
}

/// The view of both elements of each pair along `axis`, without any later axis.
static Value buildPairedView(ImplicitLocOpBuilder &builder, const Access &access, int axis) {
  auto tile = cast<RankedTensorType>(access.type);
  RankedTensorType halves = tile.clone(tile.getShape().take_front(axis + 1));
  SmallVector<Value> strides(access.strides.take_front(axis + 1)),
      lower(access.lower.take_front(axis + 1)), upper(access.upper.take_front(axis + 1));
  strides.back() = makeInteger(builder, builder.getI64Type(), 1);
  for (Value *bound : {&lower.back(), &upper.back()})
    *bound = builder.createOrFold<arith::MulIOp>(*bound, makeInteger(builder, bound->getType(), 2));
  Value offsets = access.offsets;
  if (offsets)
    offsets = resizeAlong(builder, offsets, axis, 2 * tile.getDimSize(axis));
  return ViewOp::create(builder, ViewType::get(getPairedType(halves)), access.base, strides, lower,
                        upper, offsets);
}

/// Whether the last axis of `access` is a pair of adjacent elements, and so are the pairs.
static bool hasAdjacentPairs(const Access &access) {
  int last = access.shape().size() - 1;
  return hasStrideOfTwo(access, last - 1) && !access.offsets && access.shape()[last] == 2 &&
         access.constantStride(last) == 1 && !access.hasLowerBound(last) &&
         !access.hasUpperBound(last);
}

static void storePaired(StoreOp store, const Access &access, int axis, Value pairs) {
  ImplicitLocOpBuilder builder(store.getLoc(), store);
  Value view = buildPairedView(builder, access, axis);
  store.getAddressMutable().set(view);
  store.getValueMutable().set(ReshapeOp::create(builder, getAccessedType(view.getType()), pairs));
}

static bool isEven(Value integer, const AxisAnalysis &facts) {
  return !integer || llvm::any_of(facts.get(integer).axes,
                                  [](AxisFacts along) { return along.divisorAtEvery(1) > 1; });
}

/// Whether `access` covers contiguous rows, and its bounds cut no pair in two.
static bool coversWholePairs(const Access &access, const AxisAnalysis &facts) {
  return access.isView() && !access.mask && !access.offsets &&
         access.constantStride(access.shape().size() - 1) == 1 &&
         isEven(access.lower.back(), facts) && isEven(access.upper.back(), facts);
}

static Value halve(ImplicitLocOpBuilder &builder, Value even) {
  return builder.createOrFold<arith::ShRSIOp>(even, makeInteger(builder, even.getType(), 1));
}

/// Replaces the split of a load by a load for each half, which its users can fuse.
static bool loadHalves(SplitOp split, LoadOp load, const AxisAnalysis &facts) {
  auto half = cast<RankedTensorType>(split.getFirst().getType());
  Access access = *Access::of(load);
  bool isCut = load.getResult() == split.getSource();
  bool hasPairs = isCut ? hasAdjacentPairs(access)
                        : access.type == getPairedType(half) && coversWholePairs(access, facts);
  if (!hasPairs || !load->hasOneUse() || load.getIsVolatile() ||
      (load.getOther() && !isSplat(load.getOther())))
    return false;
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  SmallVector<Value> strides(access.strides), lower(access.lower), upper(access.upper);
  if (isCut) {
    for (SmallVector<Value> *values : {&strides, &lower, &upper})
      values->pop_back();
  } else {
    strides.back() = makeInteger(builder, builder.getI64Type(), 2);
    lower.back() = halve(builder, lower.back());
    upper.back() = halve(builder, upper.back());
  }
  Value other = load.getOther()
                    ? SplatOp::create(builder, half, getSplatScalar(builder, load.getOther()))
                    : Value();
  for (OpResult result : split->getResults()) {
    Value base = builder.createOrFold<AddPtrOp>(
        access.base, makeInteger(builder, builder.getI64Type(), result.getResultNumber()));
    Value view = ViewOp::create(builder, ViewType::get(half), base, strides, lower, upper, Value());
    result.replaceAllUsesWith(LoadOp::create(builder, view, Value(), other));
  }
  split.erase();
  return true;
}

/// Stores each pair of `reshape(join(a, b))` as one integer of twice the width. That is an
/// elementwise function of the two, so nothing has to go through the arena.
static void packPairs(StoreOp store, const AxisAnalysis &facts) {
  auto reshape = store.getValue().getDefiningOp<ReshapeOp>();
  auto join = reshape ? reshape.getSource().getDefiningOp<JoinOp>() : nullptr;
  Access access = *Access::of(store);
  if (!join || !isTile(join.getFirst()) || getUpdateKind(store) ||
      !coversWholePairs(access, facts) || access.type != getPairedType(join.getFirst().getType()))
    return;
  auto half = cast<RankedTensorType>(join.getFirst().getType());
  unsigned bits = half.getElementTypeBitWidth();
  auto hasEvenStride = [&](Value stride) { return isEven(stride, facts); };
  if (facts.get(access.base, 0).divisibility < bits / 4 ||
      !llvm::all_of(access.strides.drop_back(), hasEvenStride))
    return;

  ImplicitLocOpBuilder builder(store.getLoc(), store);
  RankedTensorType wide = half.clone(builder.getIntegerType(2 * bits));
  auto widen = [&](Value tile) {
    tile = builder.createOrFold<arith::BitcastOp>(half.clone(builder.getIntegerType(bits)), tile);
    return builder.createOrFold<arith::ExtUIOp>(wide, tile);
  };
  Value low = widen(join.getFirst());
  Value high =
      arith::ShLIOp::create(builder, widen(join.getSecond()), makeInteger(builder, wide, bits));
  store.getValueMutable().set(arith::OrIOp::create(builder, low, high));
  SmallVector<Value> strides(access.strides);
  for (Value &stride : MutableArrayRef(strides).drop_back())
    stride = halve(builder, stride);
  Value base = PtrCastOp::create(builder, PointerType::get(wide.getElementType()), access.base);
  SmallVector<Value> lower(access.lower), upper(access.upper);
  lower.back() = halve(builder, lower.back());
  upper.back() = halve(builder, upper.back());
  store.getAddressMutable().set(
      ViewOp::create(builder, ViewType::get(wide), base, strides, lower, upper, Value()));
}

/// Splits before a conversion, if `whole` is the result of one. Returns the new split, or null.
static SplitOp splitBeforeConversion(SplitOp split, Value whole) {
  Operation *op = whole.getDefiningOp();
  if (!isa_and_present<arith::ExtFOp, arith::ExtSIOp, arith::ExtUIOp, arith::SIToFPOp,
                       arith::UIToFPOp>(op) ||
      !op->hasOneUse())
    return {};
  ImplicitLocOpBuilder builder(split.getLoc(), split);
  Type element = getElementTypeOrSelf(op->getOperand(0));
  Value pairs = builder.createOrFold<ReshapeOp>(split.getSource().getType().clone(element),
                                                op->getOperand(0));
  Type half = withElementType(split.getFirst().getType(), element);
  auto earlier = SplitOp::create(builder, half, half, pairs);
  for (auto [result, own] : llvm::zip_equal(split->getResults(), earlier->getResults())) {
    Operation *copy = builder.clone(*op);
    copy->setOperand(0, own);
    copy->getResult(0).setType(result.getType());
    result.replaceAllUsesWith(copy->getResult(0));
  }
  Operation *source = split.getSource().getDefiningOp();
  split.erase();
  if (source != op)
    source->erase();
  op->erase();
  return earlier;
}

/// Loads the halves, or picks them from the tile whose last axis has not been cut into pairs yet.
static void flattenSplit(SplitOp split, const AxisAnalysis &facts) {
  if (!isTile(split.getFirst()))
    return;
  auto reshape = split.getSource().getDefiningOp<ReshapeOp>();
  Value whole = reshape ? reshape.getSource() : split.getSource();
  if (split.getSource().hasOneUse()) {
    if (SplitOp earlier = splitBeforeConversion(split, whole))
      return flattenSplit(earlier, facts);
    if (auto load = whole.getDefiningOp<LoadOp>(); load && loadHalves(split, load, facts))
      return;
  }
  if (!reshape)
    return;
  ImplicitLocOpBuilder builder(split.getLoc(), split);
  auto half = cast<RankedTensorType>(split.getFirst().getType());
  int axis = half.getRank() - 1;
  Value source = builder.createOrFold<ReshapeOp>(getPairedType(half), whole);

  RankedTensorType indices = half.clone(builder.getI32Type());
  SmallVector<int64_t> sides(half.getRank(), 1);
  sides.back() = half.getShape().back();
  RankedTensorType line = indices.clone(sides.back());
  Value even = arith::MulIOp::create(builder, ArangeOp::create(builder, line),
                                     makeInteger(builder, line, 2));
  for (OpResult result : split->getResults()) {
    Value picked = builder.createOrFold<arith::AddIOp>(
        even, makeInteger(builder, line, result.getResultNumber()));
    picked = builder.createOrFold<BroadcastOp>(
        indices, builder.createOrFold<ReshapeOp>(indices.clone(sides), picked));
    result.replaceAllUsesWith(GatherOp::create(builder, half, source, picked, axis));
  }
  split.erase();
}

/// A pointer as a sum of scalars and a number of elements.
static std::pair<SmallVector<Value>, int64_t> decompose(Value pointer, const AxisAnalysis &facts) {
  SmallVector<Value> terms;
  int64_t distance = 0;
  for (; auto step = pointer.getDefiningOp<AddPtrOp>(); pointer = step.getPointer()) {
    Value offset = stripExtension(step.getOffset());
    // Adding one to an even number does not wrap.
    auto sum = offset.getDefiningOp<arith::AddIOp>();
    if (sum && getConstantIntValue(sum.getRhs()) == 1 &&
        facts.get(sum.getLhs(), 0).divisibility > 1) {
      ++distance;
      offset = stripExtension(sum.getLhs());
    }
    if (getConstantIntValue(offset) == 1)
      ++distance;
    else
      terms.push_back(offset);
  }
  terms.push_back(pointer);
  return {terms, distance};
}

/// Merges `first` into `second`, if one writes the even elements of some rows and the other the
/// odd.
static void mergeStores(StoreOp first, StoreOp second, const AxisAnalysis &facts) {
  Access even = *Access::of(first), odd = *Access::of(second);
  int axis = even.shape().size() - 1;
  if (!hasStrideOfTwo(even, axis) || !odd.isView() || odd.mask || even.type != odd.type ||
      even.offsets != odd.offsets || !llvm::equal(even.strides, odd.strides) ||
      !llvm::equal(even.lower, odd.lower) || !llvm::equal(even.upper, odd.upper) ||
      ShapedType::getNumElements(even.shape()) == kMaxTileElements)
    return;
  // With an odd distance between rows the two might share an element, which the second must win.
  auto hasEvenStride = [&](Value stride) { return isEven(stride, facts); };
  auto [terms, distance] = decompose(even.base, facts);
  auto [otherTerms, otherDistance] = decompose(odd.base, facts);
  if (terms != otherTerms || std::abs(otherDistance - distance) != 1 ||
      !isEven(even.offsets, facts) || !llvm::all_of(even.strides, hasEvenStride))
    return;

  std::array<Value, 2> halves{first.getValue(), second.getValue()};
  if (otherDistance < distance) {
    std::swap(halves[0], halves[1]);
    even = odd;
  }
  ImplicitLocOpBuilder builder(second.getLoc(), second);
  SmallVector<int64_t> shape(even.shape());
  shape.push_back(2);
  storePaired(second, even, axis,
              JoinOp::create(builder, cast<RankedTensorType>(even.type).clone(shape), halves[0],
                             halves[1]));
  first.erase();
}

/// The tile whose elements `tile` has twice each, as `tl.interleave(x, x)` does; or null.
static Value findRepeated(Value tile) {
  auto reshape = tile.getDefiningOp<ReshapeOp>();
  auto join = reshape ? reshape.getSource().getDefiningOp<JoinOp>() : nullptr;
  return join && join.getFirst() == join.getSecond() && isTile(join.getFirst()) &&
                 !getShape(join.getFirst().getType()).empty() &&
                 tile.getType() == getPairedType(join.getFirst().getType())
             ? join.getFirst()
             : Value();
}

static void gatherRepeats(ReshapeOp repeats) {
  Value source = repeats;
  int64_t doublings = 0;
  for (; findRepeated(source); ++doublings)
    source = findRepeated(source);
  if (doublings == 0)
    return;
  ImplicitLocOpBuilder builder(repeats.getLoc(), repeats);
  auto type = cast<RankedTensorType>(repeats.getType().clone(builder.getI32Type()));
  SmallVector<int64_t> sides(type.getRank(), 1);
  sides.back() = type.getShape().back();
  Value indices = ArangeOp::create(builder, type.clone(ArrayRef(sides.back())));
  indices =
      arith::ShRSIOp::create(builder, indices, makeInteger(builder, indices.getType(), doublings));
  indices = builder.createOrFold<BroadcastOp>(
      type, builder.createOrFold<ReshapeOp>(type.clone(sides), indices));
  repeats.replaceAllUsesWith(
      GatherOp::create(builder, repeats.getType(), source, indices, type.getRank() - 1)
          .getResult());
}

namespace {

struct FlattenPairs : impl::FlattenPairsBase<FlattenPairs> {
  void runOnOperation() override {
    getOperation().walk([&](SplitOp split) { flattenSplit(split, getAnalysis<AxisAnalysis>()); });
    getOperation().walk([&](StoreOp store) {
      Access access = *Access::of(store);
      if (store.getValue().getDefiningOp<JoinOp>() && hasAdjacentPairs(access))
        return storePaired(store, access, access.shape().size() - 2, store.getValue());
      if (getUpdateKind(store) || !hasStrideOfTwo(access, access.shape().size() - 1))
        return;
      Operation *earlier = store->getPrevNode();
      while (earlier && isMemoryEffectFree(earlier))
        earlier = earlier->getPrevNode();
      if (auto first = dyn_cast_if_present<StoreOp>(earlier); first && !getUpdateKind(first))
        mergeStores(first, store, getAnalysis<AxisAnalysis>());
    });
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(gatherRepeats);
    bool hasPairs = false;
    getOperation().walk([&](JoinOp) { hasPairs = true; });
    if (hasPairs) {
      AxisAnalysis facts(getOperation());
      getOperation().walk([&](StoreOp store) { packPairs(store, facts); });
    }
    getOperation().walk(flattenShortRows);
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};

} // namespace

} // namespace ridge::cpu
