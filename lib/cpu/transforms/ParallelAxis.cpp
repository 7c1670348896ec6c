#include "lib/cpu/transforms/ParallelAxis.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/transforms/Scalars.h"
#include "lib/transforms/StridedForm.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

/// Bounds the searches through the ops that compute a tile.
static constexpr int kMaxSearchDepth = 8;
static constexpr int kMixed = -1;

/// For an op that only rearranges or extends its operand: the operand's axis that becomes `axis`.
static std::optional<int> getSourceAxis(Operation *op, int axis) {
  if (isa_and_present<arith::ExtSIOp>(op))
    return axis;
  if (!isRearrangement(op))
    return std::nullopt;
  std::optional<SmallVector<int>> axes = getSourceAxes(op);
  if (!axes || (*axes)[axis] < 0 || getShape(op->getOperand(0).getType())[(*axes)[axis]] == 1)
    return std::nullopt;
  return (*axes)[axis];
}

static bool countsAlong(Value tile, int axis) {
  Operation *op = tile.getDefiningOp();
  std::optional<int> source = getSourceAxis(op, axis);
  return source ? countsAlong(op->getOperand(0), *source) : isa_and_present<ArangeOp>(op);
}

static bool isUniformAlong(Value tile, int axis, int depth) {
  if (!isTile(tile) || getShape(tile.getType())[axis] == 1 || isSplat(tile))
    return true;
  Operation *op = tile.getDefiningOp();
  if (auto broadcast = dyn_cast_if_present<BroadcastOp>(op))
    return isUniformAlong(broadcast.getSource(), axis, depth);
  return op && depth > 0 && isElementwise(op) && !isa<AssumeOp>(op) && op->getNumResults() == 1 &&
         llvm::all_of(op->getOperands(),
                      [&](Value operand) { return isUniformAlong(operand, axis, depth - 1); });
}

bool isUniformAlong(Value tile, int axis) { return isUniformAlong(tile, axis, kMaxSearchDepth); }

Value resizeAlong(OpBuilder &builder, Value tile, int axis, int64_t size) {
  if (!isTile(tile))
    return tile;
  SmallVector<int64_t> shape(getShape(tile.getType()));
  shape[axis] = size;
  RankedTensorType type = cast<RankedTensorType>(tile.getType()).clone(shape);
  if (getShape(tile.getType())[axis] == 1)
    return builder.createOrFold<BroadcastOp>(tile.getLoc(), type, tile);
  if (SplatElementsAttr constant; matchPattern(tile, m_Constant(&constant)))
    return arith::ConstantOp::create(builder, tile.getLoc(), constant.resizeSplat(type));

  Operation *op = tile.getDefiningOp();
  SmallVector<Value> operands(op->getOperands());
  if (std::optional<int> source = isElementwise(op) ? axis : getSourceAxis(op, axis))
    for (Value &operand : operands)
      operand = resizeAlong(builder, operand, *source, size);
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}

Value stripExtension(Value integer) {
  auto extend = integer.getDefiningOp<arith::ExtSIOp>();
  return extend ? extend.getIn() : integer;
}

SmallVector<arith::CmpIOp> findComparisons(Value mask, function_ref<bool(Value)> mayEnter) {
  SmallVector<arith::CmpIOp> comparisons;
  llvm::SmallSetVector<Value, 8> terms;
  if (mask)
    terms.insert(mask);
  for (size_t next = 0; next < terms.size(); ++next) {
    Operation *op = mayEnter(terms[next]) ? terms[next].getDefiningOp() : nullptr;
    if (isa_and_present<arith::AndIOp, BroadcastOp, ReshapeOp>(op))
      terms.insert_range(op->getOperands());
    else if (auto compare = dyn_cast_if_present<arith::CmpIOp>(op))
      comparisons.push_back(compare);
  }
  return comparisons;
}

Value buildBound(ImplicitLocOpBuilder &builder, Value tile, int axis, Value start, Value limit) {
  auto type = cast<RankedTensorType>(getMaskType(tile.getType()));
  auto line = RankedTensorType::get(type.getDimSize(axis), limit.getType());
  Value index = ArangeOp::create(builder, line.clone(builder.getI32Type()));
  if (index.getType() != line)
    index = extendTo64(builder, index);
  if (start)
    index = arith::AddIOp::create(builder, SplatOp::create(builder, line, start), index);
  Value isOn = arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, index,
                                     SplatOp::create(builder, line, limit));
  SmallVector<int64_t> sides(type.getRank(), 1);
  sides[axis] = type.getDimSize(axis);
  return builder.createOrFold<BroadcastOp>(
      type, builder.createOrFold<ReshapeOp>(type.clone(sides), isOn));
}

Value buildLargest(ImplicitLocOpBuilder &builder, Value tile) {
  auto type = cast<RankedTensorType>(tile.getType());
  auto reduce = ReduceOp::create(
      builder, builder.createOrFold<ReshapeOp>(type.clone(type.getNumElements()), tile), 0);
  OpBuilder::InsertionGuard guard(builder);
  Type element = type.getElementType();
  Block *combiner = builder.createBlock(&reduce.getCombiner(), {}, {element, element},
                                        {builder.getLoc(), builder.getLoc()});
  Value larger =
      arith::MaxSIOp::create(builder, combiner->getArgument(0), combiner->getArgument(1));
  YieldOp::create(builder, larger);
  return reduce.getResult(0);
}

void fillFrom(OpOperand &operand, int axis, Value limit, TypedAttr filler) {
  ImplicitLocOpBuilder builder(operand.getOwner()->getLoc(), operand.getOwner());
  Value tile = operand.get(), isOn = buildBound(builder, tile, axis, {}, limit);
  Value other = arith::ConstantOp::create(
      builder, DenseElementsAttr::get(cast<ShapedType>(tile.getType()), filler));
  operand.set(arith::SelectOp::create(builder, isOn, tile, other));
}

void maskFrom(Operation *access, int axis, Value start, Value limit) {
  ImplicitLocOpBuilder builder(access->getLoc(), access);
  Value isOn = buildBound(builder, access->getOperand(0), axis, start, limit);
  if (Value mask = Access::of(access)->mask)
    isOn = arith::AndIOp::create(builder, mask, isOn);
  auto load = dyn_cast<LoadOp>(access);
  (load ? load.getMaskMutable() : cast<StoreOp>(access).getMaskMutable()).assign(isOn);
}

//===----------------------------------------------------------------------===//
// BlockRange
//===----------------------------------------------------------------------===//

std::optional<BlockRange> BlockRange::match(Value tile) {
  Operation *op = tile.getDefiningOp();
  if (!isTile(tile) || !isa_and_present<arith::AddIOp, AddPtrOp>(op))
    return std::nullopt;
  for (unsigned side : {0, 1}) {
    auto start = op->getOperand(side).getDefiningOp<SplatOp>();
    for (auto [axis, size] : llvm::enumerate(getShape(tile.getType())))
      if (start && size > 1 && countsAlong(op->getOperand(1 - side), axis))
        return BlockRange{tile, start.getSource(), static_cast<int>(axis), size};
  }
  return std::nullopt;
}

std::optional<BlockRange> BlockRange::find(Value tile) {
  while (isa_and_present<BroadcastOp, ReshapeOp, arith::ExtSIOp>(tile.getDefiningOp()))
    tile = tile.getDefiningOp()->getOperand(0);
  return match(tile);
}

//===----------------------------------------------------------------------===//
// WordRange
//===----------------------------------------------------------------------===//

/// The power of two that `op` takes the quotient or the remainder of its first operand by; or 0.
static int64_t getDivisor(Operation *op, bool isRemainder) {
  APInt constant;
  if (!op || op->getNumOperands() != 2 ||
      !matchPattern(op->getOperand(1), m_ConstantInt(&constant)) || constant.ugt(kMaxTileElements))
    return 0;
  int64_t divisor = constant.getSExtValue();
  if (isRemainder ? isa<arith::AndIOp>(op) : isa<arith::ShRSIOp, arith::ShRUIOp>(op))
    divisor = isRemainder ? divisor + 1 : divisor < 32 ? int64_t{1} << divisor : 0;
  else if (isRemainder ? !isa<arith::RemSIOp>(op) : !isa<arith::DivSIOp>(op))
    return 0;
  return llvm::isPowerOf2_64(divisor) ? divisor : 0;
}

std::optional<WordRange> WordRange::match(Value tile) {
  if (std::optional<BlockRange> range = BlockRange::match(tile))
    return WordRange{range->start, range->axis, range->size, 1};
  Value start;
  if (Operation *sum = tile.getDefiningOp(); isa_and_present<arith::AddIOp, AddPtrOp>(sum)) {
    auto *splat = llvm::find_if(
        sum->getOpOperands(), [](OpOperand &term) { return term.get().getDefiningOp<SplatOp>(); });
    if (splat == sum->getOpOperands().end())
      return std::nullopt;
    start = splat->get().getDefiningOp<SplatOp>().getSource();
    tile = sum->getOperand(1 - splat->getOperandNumber());
  }
  for (auto [axis, size] : llvm::enumerate(getShape(tile.getType()))) {
    Operation *op = tile.getDefiningOp();
    int along = axis;
    for (; std::optional<int> source = getSourceAxis(op, along); along = *source)
      op = op->getOperand(0).getDefiningOp();
    if (int64_t fields = getDivisor(op, /*isRemainder=*/false);
        fields > 1 && fields <= size && countsAlong(op->getOperand(0), along))
      return WordRange{start, static_cast<int>(axis), size, fields};
  }
  return std::nullopt;
}

std::optional<std::vector<WordRange>> WordRange::findAll(OpOperand &leaf, int axis) {
  std::vector<WordRange> ranges;
  int64_t period = getDivisor(leaf.getOwner(), /*isRemainder=*/true);
  if (isUniformAlong(leaf.get(), axis) ||
      (period > 0 && period <= getShape(leaf.get().getType())[axis]))
    return ranges;
  for (SmallVector<Operation *> users{leaf.getOwner()}; !users.empty();) {
    Operation *user = users.pop_back_val();
    std::optional<WordRange> range =
        user->getNumResults() == 1 ? match(user->getResult(0)) : std::nullopt;
    if (!range)
      return std::nullopt;
    if (range->start)
      ranges.push_back(*range);
    else
      llvm::append_range(users, user->getUsers());
  }
  return ranges;
}

//===----------------------------------------------------------------------===//
// ParallelAxis
//===----------------------------------------------------------------------===//

/// Labels the axes of an operand of `op`, or of its results if `operand` is null, as in an einsum:
/// axes with one label are one axis. Empty if the op is not understood.
static SmallVector<int> getLabels(Operation *op, OpOperand *operand) {
  int rank = getShape((operand ? operand->get() : op->getResult(0)).getType()).size();
  SmallVector<int> labels = llvm::to_vector(llvm::seq(rank));
  if (isElementwise(op) || (isa<LoadOp, StoreOp>(op) && isTile(op->getOperand(0))))
    return labels;
  if (isRearrangement(op)) {
    for (auto [axis, label] : llvm::enumerate(labels))
      label = operand ? label : getSourceAxis(op, axis).value_or(kMixed);
    return getSourceAxes(op) ? labels : SmallVector<int>();
  }
  if (isa<DotOp>(op)) {
    if (operand && operand->getOperandNumber() < 2)
      labels[rank - 1 - operand->getOperandNumber()] = kMixed;
    return labels;
  }
  if (isa<SplitOp, JoinOp>(op)) {
    if (isa<SplitOp>(op) == (operand != nullptr))
      labels.back() = kMixed;
    return labels;
  }
  // A combiner that loops or asserts must not see elements that are masked off.
  if (!isa<GatherOp>(op) && !(isa<ReduceOp, ScanOp>(op) && isElementwise(op->getRegion(0))))
    return {};
  int axis = op->getAttrOfType<IntegerAttr>("axis").getInt();
  if (isa<ReduceOp>(op) && !operand)
    for (int &label : labels)
      label += label >= axis;
  else
    labels[axis] = kMixed;
  return labels;
}

namespace {

class AxisFollower {
public:
  explicit AxisFollower(ParallelAxis &found) : found(found) {}

  bool run(Value first, int firstAxis) {
    found.tiles[first] = firstAxis;
    for (size_t next = 0; next < found.tiles.size() && isParallel; ++next) {
      auto [tile, axis] = found.tiles.begin()[next];
      auto argument = dyn_cast<BlockArgument>(tile);
      if (argument)
        followLoop(argument.getOwner()->getParentOp(), argument.getArgNumber() - 1, axis);
      else if (auto loop = tile.getDefiningOp<scf::ForOp>())
        followLoop(loop, cast<OpResult>(tile).getResultNumber(), axis);
      else
        follow(tile.getDefiningOp(), nullptr, axis);
      for (OpOperand &use : tile.getUses()) {
        if (auto loop = dyn_cast<scf::ForOp>(use.getOwner()))
          followLoop(loop, use.getOperandNumber() - loop.getNumControlOperands(), axis);
        else if (isa<scf::YieldOp>(use.getOwner()))
          followLoop(use.getOwner()->getParentOp(), use.getOperandNumber(), axis);
        else
          follow(use.getOwner(), &use, axis);
      }
    }
    return isParallel;
  }

private:
  void add(Value tile, int axis) {
    isParallel &= found.tiles.insert({tile, axis}).first->second == axis;
  }

  void add(OpOperand &use, int axis) {
    if (isUniformAlong(use.get(), axis) || countsAlong(use.get(), axis))
      isParallel &= found.leaves.insert({&use, axis}).first->second == axis;
    else
      add(use.get(), axis);
  }

  void followLoop(Operation *op, unsigned position, int axis) {
    auto loop = dyn_cast<scf::ForOp>(op);
    isParallel &= loop != nullptr;
    if (!loop)
      return;
    add(loop.getInitArgsMutable()[position], axis);
    add(loop.getBody()->getTerminator()->getOpOperand(position), axis);
    add(loop.getRegionIterArg(position), axis);
    add(loop.getResult(position), axis);
  }

  /// `axis` is one of the operand `from`, or of the results if that is null.
  void follow(Operation *op, OpOperand *from, int axis) {
    if (auto reduce = dyn_cast<ReduceOp>(op); reduce && from && int(reduce.getAxis()) == axis &&
                                              findNeutralElement(reduce.getCombiner())) {
      found.reductions.insert(reduce);
      return;
    }
    SmallVector<int> labels = getLabels(op, from);
    isParallel &= !labels.empty() && labels[axis] != kMixed;
    if (!isParallel)
      return;
    auto findAxis = [&](Value value, OpOperand *operand) {
      SmallVector<int> own = isTile(value) ? getLabels(op, operand) : SmallVector<int>();
      int *match = llvm::find(own, labels[axis]);
      return match == own.end() ? std::nullopt : std::optional<int>(match - own.begin());
    };
    for (OpOperand &operand : op->getOpOperands())
      if (std::optional<int> own = findAxis(operand.get(), &operand))
        add(operand, *own);
    for (Value result : op->getResults())
      if (std::optional<int> own = findAxis(result, nullptr))
        add(result, *own);
    if (isa<LoadOp, StoreOp>(op))
      found.accesses.insert(op);
  }

  ParallelAxis &found;
  bool isParallel = true;
};

} // namespace

std::optional<ParallelAxis> ParallelAxis::of(Value tile, int axis) {
  std::optional<ParallelAxis> found = upToReductions(tile, axis);
  return found && found->reductions.empty() ? found : std::nullopt;
}

std::optional<ParallelAxis> ParallelAxis::upToReductions(Value tile, int axis) {
  ParallelAxis found;
  if (!AxisFollower(found).run(tile, axis))
    return std::nullopt;
  // A leaf that also varies along the axis, in another place, would have it twice.
  auto isAlsoTile = [&](const auto &leaf) { return found.tiles.contains(leaf.first->get()); };
  auto hasOwnAddresses = [&](Operation *op) { return found.tiles.contains(op->getOperand(0)); };
  if (llvm::any_of(found.leaves, isAlsoTile) || !llvm::all_of(found.accesses, hasOwnAddresses))
    return std::nullopt;
  return found;
}

void ParallelAxis::resize(int64_t size, Value used) const {
  for (auto [use, along] : leaves) {
    OpBuilder builder(use->getOwner());
    builder.setInsertionPointAfterValue(use->get());
    use->set(resizeAlong(builder, use->get(), along, size));
  }
  for (auto [tile, along] : tiles) {
    SmallVector<int64_t> shape(getShape(tile.getType()));
    shape[along] = size;
    Value(tile).setType(cast<RankedTensorType>(tile.getType()).clone(shape));
  }
  for (Operation *access : accesses)
    maskFrom(access, getAxisOf(access), {}, used);
  for (ReduceOp reduce : reductions)
    if (DominanceInfo().properlyDominates(used, reduce))
      fillFrom(reduce->getOpOperand(0), reduce.getAxis(), used,
               findNeutralElement(reduce.getCombiner()));
}

bool ParallelAxis::isDivided() const {
  return llvm::any_of(llvm::make_first_range(tiles), [](Value tile) {
    return isa_and_present<arith::DivSIOp, arith::RemSIOp>(tile.getDefiningOp());
  });
}

bool ParallelAxis::isContiguousIn(Operation *access) const {
  Value tile = access->getOperand(0);
  while (!BlockRange::match(tile)) {
    if (auto carried = dyn_cast<BlockArgument>(tile)) {
      tile = cast<scf::ForOp>(carried.getOwner()->getParentOp()).getTiedLoopInit(carried)->get();
    } else {
      Operation *op = tile.getDefiningOp();
      auto varying = llvm::filter_to_vector(op->getOperands(),
                                            [&](Value operand) { return tiles.contains(operand); });
      if (varying.size() != 1 || !isa<arith::AddIOp, arith::ExtSIOp, AddPtrOp, AssumeOp,
                                      BroadcastOp, ReshapeOp, PermuteOp>(op))
        return false;
      tile = varying.front();
    }
    if (!tiles.contains(tile))
      return false;
  }
  return true;
}

Value ParallelAxis::findLimit(Operation *access, const BlockRange &range) const {
  auto variesAlongAxis = [&](Value term) { return tiles.contains(term); };
  for (arith::CmpIOp compare : findComparisons(Access::of(access)->mask, variesAlongAxis)) {
    if (compare.getPredicate() != arith::CmpIPredicate::slt || !isSplat(compare.getRhs()))
      continue;
    std::optional<BlockRange> index = BlockRange::find(compare.getLhs());
    if (index && tiles.contains(index->tile) &&
        stripExtension(index->start) == stripExtension(range.start)) {
      ImplicitLocOpBuilder builder(compare.getLoc(), compare);
      return getSplatScalar(builder, compare.getRhs());
    }
  }
  return {};
}

} // namespace ridge::cpu
