#include "lib/analysis/Access.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/PackedWords.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/transforms/Scalars.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_ORIENTACCESSES
#include "lib/cpu/Passes.h.inc"

/// Below this, a gather along the last axis is no worse than a transposition.
static constexpr int64_t kMinContiguousSide = 4;
/// So many neighbours that share an address are a group with one scale, not the fields of a word.
static constexpr int64_t kMinGroup = 16;
/// A permute of a mask or an offset is pushed through at most this many of the ops that compute it.
static constexpr int kMaxPushDepth = 12;

using Order = SmallVector<int32_t>;

template <typename Range>
static auto reorder(const Range &items, ArrayRef<int32_t> order) {
  return llvm::map_to_vector(order, [&](int32_t axis) { return items[axis]; });
}

static RankedTensorType reorderType(Type tile, ArrayRef<int32_t> order) {
  return cast<RankedTensorType>(tile).clone(reorder(getShape(tile), order));
}

/// Whether `tile` is computed elementwise from tiles with only one long axis, such as `rows[:,
/// None] + columns[None, :]`. Permuting those moves no data.
static bool permutesForFree(Value tile, int depth = kMaxPushDepth) {
  Operation *op = tile.getDefiningOp();
  if (llvm::count_if(getShape(tile.getType()), [](int64_t size) { return size > 1; }) <= 1)
    return true;
  return op && depth > 0 && op->getNumResults() == 1 &&
         (isElementwise(op) || isa<SplatOp, BroadcastOp>(op)) && !isa<AssumeOp>(op) &&
         llvm::all_of(op->getOperands(), [&](Value v) { return permutesForFree(v, depth - 1); });
}

/// A copy of the elementwise op or broadcast `op`, on operands that are permuted by `order`.
static Value cloneReordered(OpBuilder &builder, Operation *op, ValueRange operands,
                            ArrayRef<int32_t> order) {
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(reorderType(op->getResult(0).getType(), order));
  return copy->getResult(0);
}

/// Scalars and null stay as they are.
static Value permute(OpBuilder &builder, Value tile, ArrayRef<int32_t> order) {
  if (!tile || !isTile(tile))
    return tile;
  Operation *op = tile.getDefiningOp();
  if (!isa_and_present<BroadcastOp, SplatOp>(op) &&
      !(op && op->getNumOperands() > 0 && isElementwise(op) && !isa<AssumeOp>(op) &&
        op->getNumResults() == 1 && permutesForFree(tile)))
    return builder.createOrFold<PermuteOp>(tile.getLoc(), tile, order);
  auto permuteOperand = [&](Value operand) { return permute(builder, operand, order); };
  return cloneReordered(builder, op, llvm::map_to_vector(op->getOperands(), permuteOperand), order);
}

static std::optional<int64_t> findUsualStride(const Access &access, int axis) {
  std::optional<int64_t> stride = access.constantStride(axis);
  std::optional<int64_t> step = findUsualStep(access.offsets, axis);
  return stride && step ? std::optional(*stride + *step) : std::nullopt;
}

static Order invert(ArrayRef<int32_t> order) {
  Order inverse(order.size());
  for (auto [axis, source] : llvm::enumerate(order))
    inverse[source] = axis;
  return inverse;
}

/// The order that swaps the vector axis with a contiguous one, where that helps.
static std::optional<Order> findBetterOrder(const Access &access, const AxisAnalysis &facts) {
  ArrayRef<int64_t> shape = access.shape();
  int last = getVectorAxis(shape);
  if (!access.isView() || access.constantStride(last) == 1)
    return std::nullopt;
  for (int axis : llvm::seq(last)) {
    // Words count only against a stride, since columns that are offsets are most often adjacent.
    bool hasWords = access.constantStride(last) != 0 && areWordsAdjacent(access, axis, facts);
    auto hasRuns = [&] {
      return access.offsets && shape[axis] >= kMinRun &&
             llvm::is_contained({1, 2}, findUsualStride(access, axis).value_or(-1)) &&
             !llvm::is_contained({0, 1, 2}, findUsualStride(access, last).value_or(-1)) &&
             permutesForFree(access.offsets) && (!access.mask || permutesForFree(access.mask));
    };
    if ((access.constantStride(axis) == 1 || hasWords || hasRuns()) &&
        shape[axis] >= kMinContiguousSide) {
      Order order = llvm::to_vector(llvm::seq<int32_t>(shape.size()));
      std::swap(order[axis], order[last]);
      return order;
    }
  }
  return std::nullopt;
}

/// Whether `op` loads one of a few interleaved channels, which shuffles do with no transposition.
static bool loadsChannel(Operation *op) {
  Access access = *Access::of(op);
  int last = getVectorAxis(access.shape());
  return isa<LoadOp>(op) && access.isView() && access.shape()[last] >= kMinGroup &&
         !access.offsets && access.constantStride(last) > 1 &&
         access.constantStride(last) <= kMaxSmallStride;
}

/// The access that `op` takes its order from. Scales that many weights share are cheap to read in
/// any order, so they follow the load of those weights; anything else follows itself.
static Operation *findLeader(Operation *op, const AxisAnalysis &facts) {
  auto countSharers = [&](Operation *load) {
    Access access = *Access::of(load);
    return std::max(countFields(access, 0, facts), countFields(access, 1, facts));
  };
  auto load = dyn_cast<LoadOp>(op);
  if (!load || getShape(load.getType()).size() != 2 || countSharers(load) < kMinGroup)
    return op;
  Operation *leader = op;
  for (LoadOp other : op->getBlock()->getOps<LoadOp>())
    if (getShape(other.getType()) == getShape(load.getType()) &&
        countSharers(other) < countSharers(leader))
      leader = other;
  return leader;
}

static Value reorderView(OpBuilder &builder, Location loc, const Access &access,
                         ArrayRef<int32_t> order) {
  return ViewOp::create(builder, loc, ViewType::get(reorderType(access.type, order)), access.base,
                        reorder(access.strides, order), reorder(access.lower, order),
                        reorder(access.upper, order), permute(builder, access.offsets, order));
}

static void orient(RewriterBase &builder, Operation *op, const Order &order) {
  Access access = *Access::of(op);
  builder.setInsertionPoint(op);
  Value view = reorderView(builder, op->getLoc(), access, order);
  Value mask = permute(builder, access.mask, order);
  if (auto store = dyn_cast<StoreOp>(op)) {
    DictionaryAttr attributes = op->getDiscardableAttrDictionary();
    builder.replaceOpWithNewOp<StoreOp>(op, view, permute(builder, store.getValue(), order), mask)
        ->setDiscardableAttrs(attributes);
    return;
  }
  auto load = cast<LoadOp>(op);
  auto oriented =
      LoadOp::create(builder, op->getLoc(), view, mask, permute(builder, load.getOther(), order));
  oriented.setIsVolatile(load.getIsVolatile());
  builder.replaceOpWithNewOp<PermuteOp>(op, oriented, invert(order));
}

namespace {

/// f(permute(x), y) => permute(f(x, y')), if each other operand is permuted alike or for free.
struct SinkPermute : OpRewritePattern<PermuteOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(PermuteOp op, PatternRewriter &rewriter) const override {
    if (!isTransposition(op) || op->use_empty())
      return failure();
    Operation *user = *op->user_begin();
    auto isCompatible = [&](Value operand) {
      auto other = operand.getDefiningOp<PermuteOp>();
      return permutesForFree(operand) || (other && other.getOrder() == op.getOrder());
    };
    if (!llvm::all_equal(op->getUsers()) || !isElementwise(user) || isa<AssumeOp>(user) ||
        user->getNumResults() != 1 || !llvm::all_of(user->getOperands(), isCompatible))
      return failure();

    Order inverse = invert(op.getOrder());
    rewriter.setInsertionPoint(user);
    auto restore = [&](Value operand) { return permute(rewriter, operand, inverse); };
    Value inner =
        cloneReordered(rewriter, user, llvm::map_to_vector(user->getOperands(), restore), inverse);
    rewriter.replaceOpWithNewOp<PermuteOp>(user, inner, op.getOrder());
    return success();
  }
};

/// table[permute(x)] => permute(table[x])
struct SinkPastTable : OpRewritePattern<LoadOp> {
  using OpRewritePattern::OpRewritePattern;

  LogicalResult matchAndRewrite(LoadOp load, PatternRewriter &rewriter) const override {
    Access access = *Access::of(load);
    auto offsets = countTableEntries(access) ? access.offsets.getDefiningOp<PermuteOp>() : nullptr;
    if (!isTransposition(offsets))
      return failure();
    orient(rewriter, load, invert(offsets.getOrder()));
    return success();
  }
};

/// The tiles that are computed from a transposition by elementwise ops and scans, also in loops. If
/// they take nothing else that is costly to permute, and are only reduced or permuted, they can all
/// keep the order of its source.
class TransposedTiles {
public:
  explicit TransposedTiles(PermuteOp first)
      : order(first.getOrder()), inverse(invert(order)), builder(first) {
    for (OpOperand &use : first->getUses())
      follow(use);
    for (size_t next = 0; next < tiles.size() && isClosed; ++next) {
      Value tile = tiles[next];
      followDefinition(tile);
      for (OpOperand &use : tile.getUses())
        follow(use);
    }
  }

  void restoreOrder() {
    // In `x + x.T`, one of the two must be transposed in any case.
    auto isPermutedAgain = [&](OpOperand *use) {
      auto again = use->get().getDefiningOp<PermuteOp>();
      return again && tiles.contains(again.getSource());
    };
    if (!isClosed || llvm::any_of(operands, isPermutedAgain))
      return;
    for (OpOperand *use : operands) {
      builder.setInsertionPoint(use->getOwner());
      if (!tiles.contains(use->get()))
        use->set(permute(builder, use->get(), inverse));
    }
    for (Value tile : tiles)
      tile.setType(reorderType(tile.getType(), inverse));
    for (Operation *op : opsWithAxes)
      renumberAxes(op);
  }

private:
  void add(OpOperand &use) {
    auto other = use.get().getDefiningOp<PermuteOp>();
    if (isTile(use.get()) && operands.insert(&use) && !permutesForFree(use.get()) &&
        !(other && other.getOrder() == ArrayRef(order)))
      tiles.insert(use.get());
  }

  void followLoop(Operation *op, unsigned position) {
    auto loop = dyn_cast<scf::ForOp>(op);
    isClosed &= loop != nullptr;
    if (!loop)
      return;
    add(loop.getInitArgsMutable()[position]);
    add(loop.getBody()->getTerminator()->getOpOperand(position));
    tiles.insert(loop.getRegionIterArg(position));
    tiles.insert(loop.getResult(position));
  }

  void followOp(Operation *op) {
    if (isa<ReduceOp, ScanOp, PermuteOp>(op))
      opsWithAxes.insert(op);
    else
      isClosed &= isElementwise(op) && !isa<AssumeOp>(op);
    for (OpOperand &operand : op->getOpOperands())
      add(operand);
    if (!isa<ReduceOp, PermuteOp>(op))
      tiles.insert_range(op->getResults());
  }

  void follow(OpOperand &use) {
    if (auto loop = dyn_cast<scf::ForOp>(use.getOwner()))
      followLoop(loop, use.getOperandNumber() - loop.getNumControlOperands());
    else if (isa<scf::YieldOp>(use.getOwner()))
      followLoop(use.getOwner()->getParentOp(), use.getOperandNumber());
    else
      followOp(use.getOwner());
  }

  void followDefinition(Value tile) {
    Operation *op = tile.getDefiningOp();
    if (auto argument = dyn_cast<BlockArgument>(tile))
      followLoop(argument.getOwner()->getParentOp(), argument.getArgNumber() - 1);
    else if (isa<scf::ForOp>(op))
      followLoop(op, cast<OpResult>(tile).getResultNumber());
    else if (isa<ReduceOp, PermuteOp>(op))
      isClosed = false;
    else
      followOp(op);
  }

  void renumberAxes(Operation *op) {
    if (auto later = dyn_cast<PermuteOp>(op))
      return later.setOrder(reorder(order, later.getOrder()));
    int axis = op->getAttrOfType<IntegerAttr>("axis").getInt();
    op->setAttr("axis", builder.getI32IntegerAttr(order[axis]));
    if (isa<ScanOp>(op))
      return;
    Order left;
    for (int32_t source : order)
      if (source != order[axis])
        left.push_back(source - (source > order[axis]));
    builder.setInsertionPointAfter(op);
    for (Value result : op->getResults()) {
      result.setType(reorderType(result.getType(), invert(left)));
      auto restored = PermuteOp::create(builder, op->getLoc(), result, left);
      result.replaceAllUsesExcept(restored, restored);
    }
  }

  Order order, inverse;
  OpBuilder builder;
  llvm::SetVector<Value> tiles;
  /// All places where one of the tiles, or another in their order, is used.
  llvm::SetVector<OpOperand *> operands;
  llvm::SetVector<Operation *> opsWithAxes;
  bool isClosed = true;
};

struct OrientAccesses : impl::OrientAccessesBase<OrientAccesses> {
  void runOnOperation() override {
    AxisAnalysis facts(getOperation());
    SmallVector<std::pair<Operation *, Order>> orders;
    getOperation().walk([&](Operation *op) {
      if (isa<LoadOp, StoreOp>(op) && !loadsChannel(op))
        if (std::optional<Order> order = findBetterOrder(*Access::of(findLeader(op, facts)), facts))
          orders.emplace_back(op, *order);
    });
    IRRewriter rewriter(&getContext());
    for (const auto &[op, order] : orders)
      orient(rewriter, op, order);
    RewritePatternSet sinking(&getContext());
    sinking.add<SinkPermute, SinkPastTable>(&getContext());
    FrozenRewritePatternSet patterns(std::move(sinking));
    (void)applyPatternsGreedily(getOperation(), patterns);
    // Folding first leaves no permute of a permute, which would hide the order of its source.
    SmallVector<PermuteOp> transpositions;
    getOperation().walk([&](PermuteOp op) {
      if (isTransposition(op))
        transpositions.push_back(op);
    });
    for (PermuteOp op : transpositions)
      if (isTransposition(op))
        TransposedTiles(op).restoreOrder();
    if (!transpositions.empty())
      (void)applyPatternsGreedily(getOperation(), patterns);
  }
};

} // namespace
} // namespace ridge::cpu
