#include "lib/analysis/Access.h"
#include "lib/analysis/Induction.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/DotBlocking.h"
#include "lib/cpu/planning/FastPathPlan.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_MERGESTEPS
#include "lib/cpu/Passes.h.inc"

namespace {

/// A matmul's loop over K: it only sums dots of loaded tiles, and each iteration's tiles continue
/// along K (the *depth*) where the last one's ended. Merging n iterations makes the tiles n times
/// as deep and the step n times as large.
class DotLoop {
public:
  explicit DotLoop(scf::ForOp loop) : loop(loop), induction(loop) {}

  /// How many iterations should become one; 1 for none. A loop that accumulates shallow dots gets
  /// a remark if it cannot be merged.
  int64_t match(const Machine &machine) {
    auto dots = loop.getBody()->getOps<DotOp>();
    if (dots.empty() || !llvm::all_of(dots, accumulatesInLoop))
      return 1;
    depth = (*dots.begin()).getK();
    int64_t merged = std::numeric_limits<int64_t>::max();
    for (DotOp dot : dots)
      merged = std::min(merged, getMergedDepth(dot, machine));
    const char *obstacle = merged > depth ? findObstacle() : nullptr;
    // A dot with few rows is streamed instead.
    if (obstacle && (*dots.begin()).getM() > ThinDot::kMaxRows)
      emitRemark(loop.getLoc())
          << "the iterations of this loop are not merged into dots with a K of " << merged << ": "
          << obstacle;
    return obstacle ? 1 : merged / depth;
  }

  void merge(int64_t iterations, bool assumeNoWrap) {
    ImplicitLocOpBuilder builder(loop.getLoc(), loop);
    Value mayMerge = assumeNoWrap ? makeInteger(builder, builder.getI1Type(), 1)
                                  : buildGuard(builder, iterations);
    auto countIterations = [&](Type type) {
      return builder.createOrFold<arith::SelectOp>(mayMerge, makeInteger(builder, type, iterations),
                                                   makeInteger(builder, type, 1));
    };
    Value iterationsAtOnce = countIterations(loop.getStep().getType());
    builder.setInsertionPointToStart(loop.getBody());
    Value mergedDepth = countMergedDepth(builder, iterationsAtOnce);
    for (auto [use, axis] : leaves) {
      OpBuilder beside(loop.isDefinedOutsideOfLoop(use->get()) ? loop : use->getOwner());
      use->set(resizeAlong(beside, use->get(), axis, depth * iterations));
    }
    for (auto [tile, axis] : depthAxes) {
      tile.setType(resize(tile.getType(), axis, iterations));
      if (auto load = tile.getDefiningOp<LoadOp>())
        deepen(builder, load, axis, mergedDepth);
    }

    // The steps change last, because the bounds above are recognised by how they change in one
    // original iteration.
    builder.setInsertionPoint(loop);
    auto scale = [&](Value value) {
      return builder.createOrFold<arith::MulIOp>(value, countIterations(value.getType()));
    };
    loop.setStep(scale(loop.getStep()));
    for (BlockArgument carried : loop.getRegionIterArgs()) {
      if (Value increment = findIncrement(carried)) {
        Operation *next =
            OpBuilder(loop.getBody()->getTerminator()).clone(*getNext(carried).getDefiningOp());
        next->replaceUsesOfWith(
            increment, scale(isa<AddPtrOp>(next) ? extendTo64(builder, increment) : increment));
        loop.getTiedLoopYieldedValue(carried)->set(next->getResult(0));
      }
    }
  }

private:
  /// Keeps the merged step from overflowing.
  static constexpr int64_t kMaxStep = 1 << 16;

  /// Null if the loop can be merged.
  const char *findObstacle() {
    std::optional<int64_t> step = getConstantIntValue(loop.getStep());
    auto counter = dyn_cast<IntegerType>(loop.getStep().getType());
    if (!step || *step <= 0 || *step > kMaxStep)
      return "its step is not a small positive constant";
    if (!counter || counter.getWidth() < 32 || loop.getUnsignedCmp())
      return "its counter is not a signed integer of 32 or 64 bits";
    for (DotOp dot : loop.getBody()->getOps<DotOp>()) {
      if (dot.getK() != depth)
        return "its dots differ in K";
      int rank = dot.getType().getRank();
      for (auto [operand, axis] : {std::pair(dot.getLhs(), rank - 1), {dot.getRhs(), rank - 2}})
        if (const char *obstacle = matchOperand(operand, axis))
          return obstacle;
    }
    auto isAccumulatorOrCounter = [&](BlockArgument carried) {
      return isTile(carried)
                 ? isa_and_present<DotOp>(getNext(carried).getDefiningOp()) &&
                       !loop.isDefinedOutsideOfLoop(getNext(carried))
                 : findIncrement(carried) && loop.getTiedLoopResult(carried).use_empty();
    };
    bool isSimple = llvm::all_of(loop.getRegionIterArgs(), isAccumulatorOrCounter) &&
                    llvm::all_of(loop.getBody()->without_terminator(),
                                 [&](Operation &op) { return isUnderstood(&op); });
    return isSimple ? nullptr : "it does more than load tiles and sum their dots";
  }

  Value getNext(BlockArgument carried) { return loop.getTiedLoopYieldedValue(carried)->get(); }

  /// What each iteration adds to a carried scalar, if that is always the same.
  Value findIncrement(BlockArgument carried) {
    std::optional<Recurrence> recurrence = Recurrence::match(carried);
    Operation *op = getNext(carried).getDefiningOp();
    // `merge` scales the increment where it is used, so that must be the op that is yielded.
    if (!recurrence || recurrence->terms.size() != 1 || !isa<arith::AddIOp, AddPtrOp>(op))
      return {};
    Value increment = recurrence->terms.front().first;
    bool isWide =
        isa<IntegerType>(increment.getType()) && increment.getType().getIntOrFloatBitWidth() >= 32;
    return isWide && loop.isDefinedOutsideOfLoop(increment) ? increment : Value();
  }

  /// What is left of K in the current iteration: `value` is `max(limit - start, 0)`. A null `start`
  /// is zero.
  struct Remainder {
    Value value, limit, start;
  };

  /// Matches the bound that a mask such as `k + arange(depth) < K` turns into: `min(remainder,
  /// depth)`, where the remainder shrinks by `depth` in each iteration until it is zero.
  std::optional<Remainder> findRemainder(Value bound) {
    if (auto narrow = bound.getDefiningOp<arith::TruncIOp>())
      bound = narrow.getIn();
    auto clamp = bound.getDefiningOp<arith::MinUIOp>();
    if (!clamp || getConstantIntValue(clamp.getRhs()) != depth)
      return std::nullopt;
    Remainder remainder{clamp.getLhs()};
    std::optional<ScaledSymbol> step;
    if (auto max = remainder.value.getDefiningOp<arith::MaxSIOp>();
        max && isZeroInteger(max.getRhs())) {
      remainder.limit = max.getLhs();
      step = induction.getStep(remainder.limit);
    }
    if (auto difference = remainder.value.getDefiningOp<arith::SubIOp>()) {
      remainder.start = difference.getRhs();
      auto max = difference.getLhs().getDefiningOp<arith::MaxSIOp>();
      if (max && llvm::is_contained(max->getOperands(), remainder.start)) {
        remainder.limit = max->getOperand(max.getLhs() == remainder.start);
        step = induction.getStepOfSum(remainder.limit, remainder.start, -1);
      }
    }
    return step == ScaledSymbol{-depth} ? std::optional(remainder) : std::nullopt;
  }

  /// Whether a tile of offsets or a mask changes along `axis`, and from one iteration to the next,
  /// only with a range that counts along K, as those of a convolution do.
  bool matchIndex(Value tile, int axis) {
    if (loop.isDefinedOutsideOfLoop(tile) || getShape(tile.getType())[axis] != depth || depth == 1)
      return false;
    if (auto [known, isNew] = depthAxes.insert({tile, axis}); !isNew)
      return known->second == axis;
    Operation *op = tile.getDefiningOp();
    if (std::optional<BlockRange> range = BlockRange::match(tile);
        range && range->axis == axis && isa<arith::AddIOp>(op) &&
        induction.getStep(range->start) == ScaledSymbol{depth}) {
      starts.push_back(range->start);
      for (OpOperand &use : op->getOpOperands())
        leaves.push_back({&use, axis});
      return true;
    }
    if (auto reshape = dyn_cast_if_present<ReshapeOp>(op))
      return !picksFromMemory(op) &&
             matchIndex(reshape.getSource(), (*reshape.getSourceAxes())[axis]);
    if (auto permute = dyn_cast_if_present<PermuteOp>(op))
      return matchIndex(permute.getSource(), permute.getOrder()[axis]);
    if (!op || op->getNumResults() != 1 || isa<AssumeOp>(op) ||
        !(isElementwise(op) || isa<BroadcastOp>(op)))
      return false;
    return op->getNumOperands() > 0 && llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
             if (!isElementwise(op) || !loop.isDefinedOutsideOfLoop(use.get()))
               return isTile(use.get()) && matchIndex(use.get(), axis);
             leaves.push_back({&use, axis});
             return !isTile(use.get()) || isUniformAlong(use.get(), axis);
           });
  }

  /// Whether each iteration loads the tile that follows the last one along `axis`.
  bool continuesAlong(const Access &access, int axis) {
    for (auto [other, stride, lower, upper] :
         llvm::enumerate(access.strides, access.lower, access.upper)) {
      bool boundsFit =
          int(other) == axis
              ? (!access.hasLowerBound(axis) || findRemainder(lower)) &&
                    (!access.hasUpperBound(axis) || findRemainder(upper))
              : loop.isDefinedOutsideOfLoop(lower) && loop.isDefinedOutsideOfLoop(upper);
      if (!boundsFit || !loop.isDefinedOutsideOfLoop(stride))
        return false;
    }
    if (access.offsets && !isUniformAlong(access.offsets, axis) &&
        !matchIndex(access.offsets, axis))
      return false;
    std::optional<ScaledSymbol> step = induction.getStep(access.base);
    return step && step == ScaledSymbol::of(access.strides[axis]).times({depth});
  }

  /// Follows a dot's operand back to its load, noting the K axis of each tile on the way. Returns
  /// what stands in the way of merging, or null.
  const char *matchOperand(Value tile, int axis) {
    if (loop.isDefinedOutsideOfLoop(tile) || depthAxes.insert({tile, axis}).first->second != axis)
      return "an operand does not move along K alone";
    if (Value source = getConvertedTile(tile, axis))
      return matchOperand(source, axis);
    auto reshape = tile.getDefiningOp<ReshapeOp>();
    if (reshape && !picksFromMemory(reshape) && depth > 1)
      return matchOperand(reshape.getSource(), (*reshape.getSourceAxes())[axis]);
    auto load = tile.getDefiningOp<LoadOp>();
    if (!load)
      return "an operand is computed, not just loaded and converted";
    Access access = *Access::of(load);
    if ((access.mask && !isUniformAlong(access.mask, axis) && !matchIndex(access.mask, axis)) ||
        load.getIsVolatile() || (load.getOther() && !isZeroTile(load.getOther())))
      return "a load is volatile, fills with other than zeros, or has a mask on K that is not a "
             "bound";
    return access.isView() && continuesAlong(access, axis)
               ? nullptr
               : "a load is not known to continue along K where the last iteration's ended";
  }

  bool isUnderstood(Operation *op) {
    // Nothing that uses a splat is understood, unless that has been matched.
    if (isa<DotOp, SplatOp>(op) ||
        (op->getNumResults() == 1 && depthAxes.contains(op->getResult(0))))
      return true;
    return op->getNumRegions() == 0 && isMemoryEffectFree(op) &&
           llvm::none_of(op->getResults(), isTile);
  }

  using Variables = DenseMap<Value, Value>;

  /// Computes an affine scalar before the loop, for the iteration that `variables` describes.
  Value computeAhead(OpBuilder &builder, Value scalar, Variables &variables) {
    return rematerialise(
        scalar, variables,
        [&](Value value) { return loop.isDefinedOutsideOfLoop(value) ? value : Value(); },
        [&](OpResult result, ValueRange operands) {
          Operation *copy = builder.clone(*result.getOwner());
          copy->setOperands(operands);
          return copy->getResult(result.getResultNumber());
        });
  }

  /// The values of the loop's scalar variables in the iteration of this number, an i64.
  Variables getVariables(ImplicitLocOpBuilder &builder, Value iteration) {
    auto advance = [&](Value start, Value increment) {
      Value change = builder.createOrFold<arith::MulIOp>(extendTo64(builder, increment), iteration);
      if (isa<PointerType>(start.getType()))
        return builder.createOrFold<AddPtrOp>(start, change);
      return builder.createOrFold<arith::AddIOp>(
          start, start.getType().isInteger(32) ? toI32(builder, change) : change);
    };
    Variables values;
    values[loop.getInductionVar()] = advance(loop.getLowerBound(), loop.getStep());
    for (auto [carried, start] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getInitArgs()))
      if (Value increment = findIncrement(carried))
        values[carried] = advance(start, increment);
    return values;
  }

  /// Emits the i1 that allows merging at run time. The analysis of steps assumes that no 32-bit
  /// value wraps. Each base pointer and each remainder depends on a single induction variable, so
  /// nothing wraps if its real change from the first iteration to the last equals its step times
  /// their distance.
  Value buildGuard(ImplicitLocOpBuilder &builder, int64_t iterations) {
    using arith::CmpIPredicate;
    Type wide = builder.getI64Type(), counter = loop.getStep().getType();
    auto subtract = [&](Value a, Value b) { return builder.createOrFold<arith::SubIOp>(a, b); };
    Value span = subtract(subtract(loop.getUpperBound(), loop.getLowerBound()),
                          makeInteger(builder, counter, 1));
    Value lastIteration = builder.createOrFold<arith::DivUIOp>(span, loop.getStep());
    Value guard = makeInteger(builder, builder.getI1Type(), 1);
    if (counter == wide)
      guard = builder.createOrFold<arith::CmpIOp>(
          CmpIPredicate::slt, loop.getUpperBound(),
          makeInteger(builder, wide, INT64_MAX - kMaxStep * iterations));
    else
      lastIteration = builder.createOrFold<arith::ExtUIOp>(wide, lastIteration);

    Variables first = getVariables(builder, makeInteger(builder, wide, 0));
    Variables last = getVariables(builder, lastIteration);
    auto getChange = [&](Value scalar) {
      auto getIn = [&](Variables &iteration) {
        Value value = computeAhead(builder, scalar, iteration);
        return isa<PointerType>(value.getType()) ? builder.createOrFold<PtrCastOp>(wide, value)
                                                 : extendTo64(builder, value);
      };
      Value begin = getIn(first);
      return subtract(getIn(last), begin);
    };
    auto require = [&](Value change, Value stride, int64_t factor) {
      Value step =
          builder.createOrFold<arith::MulIOp>(stride, makeInteger(builder, wide, factor * depth));
      Value holds = builder.createOrFold<arith::CmpIOp>(
          CmpIPredicate::eq, change, builder.createOrFold<arith::MulIOp>(lastIteration, step));
      guard = builder.createOrFold<arith::AndIOp>(holds, guard);
    };
    for (auto [tile, axis] : depthAxes) {
      auto load = tile.getDefiningOp<LoadOp>();
      if (!load)
        continue;
      Access access = *Access::of(load);
      require(getChange(access.base), access.strides[axis], getElementBytes(access.type));
      for (Value bound : {access.lower[axis], access.upper[axis]}) {
        if (std::optional<Remainder> remainder = findRemainder(bound)) {
          Value change = getChange(remainder->limit);
          require(remainder->start ? subtract(change, getChange(remainder->start)) : change,
                  makeInteger(builder, wide, 1), -1);
        }
      }
    }
    for (Value start : starts)
      require(getChange(start), makeInteger(builder, wide, 1), 1);
    return guard;
  }

  /// An i32: the K that this merged iteration really covers, which is less in the last one if the
  /// original iterations run out.
  Value countMergedDepth(ImplicitLocOpBuilder &builder, Value iterations) {
    Value step = loop.getStep();
    auto constant = [&](int64_t value) { return makeInteger(builder, step.getType(), value); };
    Value left = builder.createOrFold<arith::SubIOp>(loop.getUpperBound(), loop.getInductionVar());
    Value later = builder.createOrFold<arith::DivUIOp>(
        builder.createOrFold<arith::SubIOp>(left, constant(1)), step);
    later = builder.createOrFold<arith::MinUIOp>(
        later, builder.createOrFold<arith::SubIOp>(iterations, constant(1)));
    Value count = builder.createOrFold<arith::AddIOp>(later, constant(1));
    return toI32(builder, builder.createOrFold<arith::MulIOp>(count, constant(depth)));
  }

  static Value toI32(ImplicitLocOpBuilder &builder, Value value) {
    Type type = builder.getI32Type();
    return value.getType() == type ? value : builder.createOrFold<arith::TruncIOp>(type, value);
  }

  static RankedTensorType resize(Type tile, int axis, int64_t factor) {
    SmallVector<int64_t> shape(getShape(tile));
    shape[axis] *= factor;
    return cast<RankedTensorType>(tile).clone(shape);
  }

  /// Gives a load, whose result has its new type, a view to match.
  void deepen(ImplicitLocOpBuilder &builder, LoadOp load, int axis, Value mergedDepth) {
    auto view = load.getAddress().getDefiningOp<ViewOp>();
    auto type = cast<RankedTensorType>(load.getType());
    builder.setInsertionPoint(load);
    auto deepenBound = [&](Value &bound, Value otherwise) {
      if (std::optional<Remainder> found = findRemainder(bound)) {
        Value remainder = found->value;
        Value limit =
            remainder.getType().isInteger(64) ? extendTo64(builder, mergedDepth) : mergedDepth;
        otherwise = toI32(builder, builder.createOrFold<arith::MinUIOp>(remainder, limit));
      }
      bound = otherwise;
    };
    SmallVector<Value> lower(view.getLower()), upper(view.getUpper());
    deepenBound(lower[axis], lower[axis]);
    deepenBound(upper[axis], mergedDepth);

    auto deepenTile = [&](Value tile) {
      OpBuilder outside(loop);
      return tile && !depthAxes.contains(tile)
                 ? resizeAlong(outside, tile, axis, type.getDimSize(axis))
                 : tile;
    };
    Value offsets = deepenTile(view.getOffsets());
    if (Value mask = deepenTile(load.getMask()))
      load.getMaskMutable().assign(mask);
    load.getAddressMutable().set(ViewOp::create(builder, ViewType::get(type), view.getBase(),
                                                view.getStrides(), lower, upper, offsets));
    load.getOtherMutable().clear();
  }

  scf::ForOp loop;
  InductionAnalysis induction;
  int64_t depth = 0;
  /// The axis of the depth in each tile on the way from a load to a dot.
  llvm::MapVector<Value, int> depthAxes;
  /// Where the offsets and masks among those take in other tiles, and where their ranges start.
  SmallVector<std::pair<OpOperand *, int>> leaves;
  SmallVector<Value> starts;
};

struct MergeSteps : impl::MergeStepsBase<MergeSteps> {
  using MergeStepsBase::MergeStepsBase;

  void runOnOperation() override {
    Machine machine = Machine::forTarget({});
    bool hasMerged = false;
    getOperation().walk([&](scf::ForOp loop) {
      DotLoop dots(loop);
      if (int64_t iterations = dots.match(machine); iterations > 1) {
        dots.merge(iterations, assumeNoWrap);
        hasMerged = true;
      }
    });
    IRRewriter rewriter(&getContext());
    if (hasMerged)
      (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};

} // namespace
} // namespace ridge::cpu
