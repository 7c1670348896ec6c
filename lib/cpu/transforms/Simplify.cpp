#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/SimplifyReductions.h"
#include "lib/transforms/Scalars.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_SIMPLIFY
#include "lib/cpu/Passes.h.inc"

using arith::CmpIPredicate;

/// A tile that a branch yields is stored, copied and loaded again, which costs about as much as
/// this many vector instructions.
static constexpr int kCostOfYielding = 8;
/// More loads than this in one nest take long to compile.
static constexpr int64_t kMaxTaps = 9;

/// x * (c as 0 or 1) => where(c, x, 0)
static LogicalResult selectByProduct(arith::MulIOp product, PatternRewriter &rewriter) {
  for (unsigned side : {0, 1}) {
    auto flag = product->getOperand(side).getDefiningOp<arith::ExtUIOp>();
    if (!flag || !getElementTypeOrSelf(flag.getIn()).isInteger(1))
      continue;
    ImplicitLocOpBuilder builder(product.getLoc(), rewriter);
    rewriter.replaceOpWithNewOp<arith::SelectOp>(product, flag.getIn(),
                                                 product->getOperand(1 - side),
                                                 makeInteger(builder, product.getType(), 0));
    return success();
  }
  return failure();
}

/// Whether `compare` is `a < b` or `a <= b`, whichever way round it is written.
static bool isBelow(arith::CmpIOp compare, Value a, Value b) {
  using enum CmpIPredicate;
  if (compare.getLhs() == a && compare.getRhs() == b)
    return llvm::is_contained({slt, sle}, compare.getPredicate());
  return compare.getLhs() == b && compare.getRhs() == a &&
         llvm::is_contained({sgt, sge}, compare.getPredicate());
}

static bool isStrict(arith::CmpIOp compare) {
  return llvm::is_contained({CmpIPredicate::slt, CmpIPredicate::sgt}, compare.getPredicate());
}

/// where(a <= b, a, 0) + where(b < a, b, 0) => where(a <= b, a, b), and likewise for the larger.
static LogicalResult joinHalves(arith::AddIOp sum, PatternRewriter &rewriter) {
  auto first = sum.getLhs().getDefiningOp<arith::SelectOp>();
  auto second = sum.getRhs().getDefiningOp<arith::SelectOp>();
  if (!first || !second || !matchPattern(first.getFalseValue(), m_Zero()) ||
      !matchPattern(second.getFalseValue(), m_Zero()))
    return failure();
  auto one = first.getCondition().getDefiningOp<arith::CmpIOp>();
  auto other = second.getCondition().getDefiningOp<arith::CmpIOp>();
  Value a = first.getTrueValue(), b = second.getTrueValue();
  if (!one || !other || isStrict(one) == isStrict(other) ||
      !((isBelow(one, a, b) && isBelow(other, b, a)) ||
        (isBelow(one, b, a) && isBelow(other, a, b))))
    return failure();
  rewriter.replaceOpWithNewOp<arith::SelectOp>(sum, one, a, b);
  return success();
}

/// where(a < b, a, b) => min(a, b), and likewise for the larger.
static LogicalResult raiseExtremum(arith::SelectOp choice, PatternRewriter &rewriter) {
  auto compare = choice.getCondition().getDefiningOp<arith::CmpIOp>();
  Value a = choice.getTrueValue(), b = choice.getFalseValue();
  if (compare && isBelow(compare, a, b))
    rewriter.replaceOpWithNewOp<arith::MinSIOp>(choice, a, b);
  else if (compare && isBelow(compare, b, a))
    rewriter.replaceOpWithNewOp<arith::MaxSIOp>(choice, a, b);
  else
    return failure();
  return success();
}

/// The i32 tile that `wide` extends and then broadcasts or reshapes; else null.
static Value findNarrowSource(Value wide) {
  while (isa_and_present<BroadcastOp, ReshapeOp>(wide.getDefiningOp()))
    wide = wide.getDefiningOp()->getOperand(0);
  auto extend = wide.getDefiningOp<arith::ExtSIOp>();
  return extend && getElementTypeOrSelf(extend.getIn()).isInteger(32) ? extend.getIn() : Value();
}

/// Such a tile without its extension.
static Value rebuildNarrow(PatternRewriter &rewriter, Value wide) {
  Operation *op = wide.getDefiningOp();
  if (isa<arith::ExtSIOp>(op))
    return op->getOperand(0);
  Value source = rebuildNarrow(rewriter, op->getOperand(0));
  Type narrow = cast<ShapedType>(wide.getType()).clone(rewriter.getI32Type());
  return rewriter.create(op->getLoc(), op->getName().getIdentifier(), source, narrow)->getResult(0);
}

/// Compares extended rows with extended columns or a constant in 32 bits, which takes half as many
/// vectors.
static LogicalResult narrowComparison(arith::CmpIOp compare, PatternRewriter &rewriter) {
  APInt limit;
  bool isConstant = matchPattern(compare.getRhs(), m_ConstantInt(&limit)) && limit.isSignedIntN(32);
  if (!findNarrowSource(compare.getLhs()) || !(isConstant || findNarrowSource(compare.getRhs())))
    return failure();
  ImplicitLocOpBuilder builder(compare.getLoc(), rewriter);
  Value lhs = rebuildNarrow(rewriter, compare.getLhs());
  Value rhs = isConstant ? makeInteger(builder, lhs.getType(), limit.getSExtValue())
                         : rebuildNarrow(rewriter, compare.getRhs());
  rewriter.replaceOpWithNewOp<arith::CmpIOp>(compare, compare.getPredicate(), lhs, rhs);
  return success();
}

/// Computes both sides of a branch that only does a little arithmetic on tiles, so that it no
/// longer parts the nests around it.
static LogicalResult speculate(scf::IfOp branch, PatternRewriter &rewriter) {
  // A side that hands an accumulator on costs nothing, since that stays in its place.
  auto isAccumulator = [](Value value) {
    return isTile(value) && (isa<BlockArgument>(value) || value.getDefiningOp<DotOp>());
  };
  int budget = kCostOfYielding * llvm::count_if(branch.getResults(), isTile);
  for (Region *side : branch.getRegions()) {
    if (side->empty() || llvm::any_of(side->front().getTerminator()->getOperands(), isAccumulator))
      return failure();
    for (Operation &op : side->front().without_terminator()) {
      if (!isElementwise(&op) || !isPure(&op) || isa<AssumeOp>(op))
        return failure();
      budget -= getCost(&op);
    }
  }
  auto isNumber = [](Type type) { return getElementTypeOrSelf(type).isIntOrFloat(); };
  if (budget <= 0 || !llvm::all_of(branch.getResultTypes(), isNumber))
    return failure();

  SmallVector<scf::YieldOp> yields{branch.thenYield(), branch.elseYield()};
  for (Region *side : branch.getRegions())
    rewriter.inlineBlockBefore(&side->front(), branch);
  SmallVector<Value> results;
  for (auto [taken, other] : llvm::zip_equal(yields[0].getResults(), yields[1].getResults())) {
    Value condition = branch.getCondition();
    if (auto tile = dyn_cast<RankedTensorType>(taken.getType()))
      condition =
          SplatOp::create(rewriter, branch.getLoc(), tile.clone(rewriter.getI1Type()), condition);
    results.push_back(arith::SelectOp::create(rewriter, branch.getLoc(), condition, taken, other));
  }
  for (scf::YieldOp yield : yields)
    rewriter.eraseOp(yield);
  rewriter.replaceOp(branch, results);
  return success();
}

/// reduce(reshape(x)) => reduce(reduce(x)), where the reshape only merges x's last two axes into
/// the reduced one. The reshape would have to be stored.
static LogicalResult reduceUnmerged(ReduceOp reduce, PatternRewriter &rewriter) {
  ArrayRef<int64_t> merged = getShape(reduce.getSources()[0].getType());
  SmallVector<Value> tiles;
  for (Value source : reduce.getSources()) {
    auto reshape = source.getDefiningOp<ReshapeOp>();
    if (!reshape || !source.hasOneUse() ||
        (!tiles.empty() && getShape(tiles[0].getType()) != getShape(reshape.getSource().getType())))
      return failure();
    tiles.push_back(reshape.getSource());
  }
  ArrayRef<int64_t> shape = getShape(tiles[0].getType());
  size_t axis = reduce.getAxis();
  if (axis + 1 != merged.size() || shape.size() != axis + 2 ||
      shape.take_front(axis) != merged.drop_back() || llvm::is_contained(shape.take_back(2), 1))
    return failure();
  // Across rows first, which needs no shuffles.
  for (int round = 0; round < 2; ++round) {
    auto part = ReduceOp::create(rewriter, reduce.getLoc(), tiles, axis);
    rewriter.cloneRegionBefore(reduce.getCombiner(), part.getCombiner(), part.getCombiner().end());
    tiles = part.getResults();
  }
  rewriter.replaceOp(reduce, tiles);
  return success();
}

/// Unrolls a loop over a few taps of a filter, or a nest of those, which then needs no accumulator
/// in memory. What is reduced afterwards has faster ways.
static void unrollTaps(scf::ForOp loop) {
  int64_t loads = 0;
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (!isElementwise(&op) && !isPointwise(&op) && !isa<LoadOp, ProgramIdOp, NumProgramsOp>(op))
      return;
    loads += isa<LoadOp>(op) && isTile(op.getResult(0));
  }
  std::optional<APInt> count = loop.getStaticTripCount();
  int64_t trips = count ? count->getLimitedValue(kMaxTaps + 1) : 0;
  if (trips * loads == 0 || trips * loads > kMaxTaps || llvm::none_of(loop.getResults(), isTile) ||
      llvm::any_of(loop->getUsers(), llvm::IsaPred<ReduceOp>))
    return;

  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  Value counter = loop.getLowerBound();
  SmallVector<Value> carried(loop.getInitArgs());
  for (int64_t trip = 0; trip < trips; ++trip) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), counter);
    mapping.map(loop.getRegionIterArgs(), carried);
    for (Operation &op : loop.getBody()->without_terminator())
      builder.clone(op, mapping);
    for (auto [value, next] : llvm::zip_equal(carried, loop.getYieldedValues()))
      value = mapping.lookupOrDefault(next);
    counter = builder.createOrFold<arith::AddIOp>(counter, loop.getStep());
  }
  loop->replaceAllUsesWith(carried);
  loop.erase();
}

namespace {

struct Simplify : impl::SimplifyBase<Simplify> {
  void runOnOperation() override {
    getOperation().walk(unrollTaps);
    RewritePatternSet patterns(&getContext());
    patterns.add(selectByProduct).add(joinHalves).add(raiseExtremum).add(narrowComparison);
    patterns.add(speculate).add(reduceUnmerged);
    (void)applyPatternsGreedily(getOperation(), std::move(patterns));
    simplifyReductions(getOperation());
  }
};

} // namespace
} // namespace ridge::cpu
