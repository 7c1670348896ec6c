#include "lib/gpu/planning/Halves.h"

#include "lib/transforms/Scalars.h"
#include "lib/transforms/StridedForm.h"

using namespace mlir;

namespace ridge::gpu {

/// An operand that each half needs all of.
static constexpr int kWhole = -1;

static RankedTensorType getHalfType(Value tile, int axis) {
  SmallVector<int64_t> shape(getShape(tile.getType()));
  shape[axis] /= 2;
  return cast<RankedTensorType>(tile.getType()).clone(shape);
}

/// For each operand, its axis that becomes `axis` of the results. Nothing if the op mixes positions
/// along that.
static std::optional<SmallVector<int>> getOperandAxes(Operation *op, int axis, bool splitsColumns) {
  auto all = [&](int along) { return SmallVector<int>(op->getNumOperands(), along); };
  int last = getShape(op->getResult(0).getType()).size() - 1;
  if (op->hasTrait<OpTrait::Elementwise>() || isa<LoadOp, SplatOp, SplitOp, arith::ConstantOp>(op))
    return all(axis);
  if (isa<BroadcastOp, PermuteOp>(op)) {
    int source = (*getSourceAxes(op))[axis];
    return all(getShape(op->getOperand(0).getType())[source] > 1 ? source : kWhole);
  }
  if (auto reshape = dyn_cast<ReshapeOp>(op)) {
    ArrayRef<int64_t> from = getShape(reshape.getSource().getType());
    int64_t span = llvm::product_of(reshape.getType().getShape().drop_front(axis));
    for (auto [source, size] : llvm::enumerate(from))
      if (size > 1 && llvm::product_of(from.drop_front(source)) == span)
        return all(source);
  }
  if (auto scaled = dyn_cast<MicroscaledOp>(op);
      scaled && last == 1 && std::cmp_not_equal(axis, scaled.getAxis()))
    return SmallVector<int>{axis, 0, axis};
  if (isa<DotOp>(op) && splitsColumns && axis == last)
    return SmallVector<int>{kWhole, axis, axis};
  if (isa<DotOp>(op) && !splitsColumns && axis == last - 1)
    return SmallVector<int>{axis, kWhole, axis};
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return all(axis + std::cmp_greater_equal(axis, reduce.getAxis()));
  if (auto scan = dyn_cast<ScanOp>(op); scan && std::cmp_not_equal(axis, scan.getAxis()))
    return all(axis);
  if (isa<JoinOp>(op) && axis != last)
    return all(axis);
  return std::nullopt;
}

/// The upper half starts in the middle of the runs that a promise is about.
static void weaken(AssumeOp assume, int axis) {
  for (NamedAttribute promise : assume->getAttrs()) {
    if (auto array = dyn_cast<DenseI64ArrayAttr>(promise.getValue())) {
      SmallVector<int64_t> sizes(array.asArrayRef());
      sizes[axis] = std::min(sizes[axis], getShape(assume.getType())[axis]);
      assume->setAttr(promise.getName(), DenseI64ArrayAttr::get(assume.getContext(), sizes));
    }
  }
}

/// Takes the half out of the whole tile, which then stays alive.
static Value pickHalf(ImplicitLocOpBuilder &b, Value tile, int axis, Value part) {
  RankedTensorType half = getHalfType(tile, axis);
  int64_t outer = llvm::product_of(half.getShape().take_front(axis));
  int64_t inner = half.getNumElements() / outer;
  Value apart = ReshapeOp::create(b, half.clone({outer, 2, inner}), tile);
  Type piece = half.clone({outer, inner});
  auto both = SplitOp::create(b, piece, piece, PermuteOp::create(b, apart, ArrayRef{0, 2, 1}));
  Value isUpper = arith::TruncIOp::create(b, b.getI1Type(), part);
  return ReshapeOp::create(b, half,
                           arith::SelectOp::create(b, isUpper, both.getSecond(), both.getFirst()));
}

Value Halves::of(Value tile, int axis) {
  if (axis == kWhole || !isa<RankedTensorType>(tile.getType()) || hasFailed)
    return tile;
  if (Value known = halves.lookup({tile, axis}))
    return known;
  auto result = dyn_cast<OpResult>(tile);
  Operation *owner = result ? result.getOwner() : tile.getParentBlock()->getParentOp();
  Value half;
  if (auto loop = dyn_cast<scf::ForOp>(owner))
    half = ofLoop(loop, tile, axis);
  else if (isa<scf::IfOp>(owner))
    half = addResult(owner, result.getResultNumber(), axis);
  else if (result)
    half = ofOp(result, axis, getHalfType(tile, axis));
  hasFailed |= !half;
  return halves[{tile, axis}] = half ? half : tile;
}

Value Halves::ofOp(OpResult tile, int axis, RankedTensorType half) {
  Operation *op = tile.getOwner();
  ImplicitLocOpBuilder b(op->getLoc(), op);
  if (isa<ArangeOp>(op)) {
    Value start =
        arith::MulIOp::create(b, part, makeInteger(b, part.getType(), half.getDimSize(0)));
    return arith::AddIOp::create(b, SplatOp::create(b, half, start), ArangeOp::create(b, half),
                                 arith::IntegerOverflowFlags::nsw);
  }
  std::optional<SmallVector<int>> axes = getOperandAxes(op, axis, splitsColumns);
  auto constant = dyn_cast<arith::ConstantOp>(op);
  if (!axes && isa<ReshapeOp>(op)) {
    b.setInsertionPointAfter(op);
    return pickHalf(b, tile, axis, part);
  }
  if (!axes || (constant && !isa<SplatElementsAttr>(constant.getValue())))
    return nullptr;
  SmallVector<Value> operands;
  for (auto [operand, along] : llvm::zip_equal(op->getOperands(), *axes))
    operands.push_back(of(operand, along));
  // A way through a loop's back edge may have come by this op already.
  if (Value known = halves.lookup({tile, axis}))
    return known;

  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  for (auto [whole, result] : llvm::zip_equal(op->getResults(), copy->getResults())) {
    result.setType(getHalfType(whole, axis));
    halves[{whole, axis}] = result;
  }
  if (constant)
    cast<arith::ConstantOp>(copy).setValueAttr(
        cast<SplatElementsAttr>(constant.getValue()).resizeSplat(half));
  if (auto assume = dyn_cast<AssumeOp>(copy))
    weaken(assume, axis);
  return copy->getResult(tile.getResultNumber());
}

Value Halves::ofLoop(scf::ForOp loop, Value tile, int axis) {
  auto result = dyn_cast<OpResult>(tile);
  unsigned number = result ? result.getResultNumber()
                           : cast<BlockArgument>(tile).getArgNumber() - loop.getNumInductionVars();
  Value initial = of(loop.getInitArgs()[number], axis);
  if (Value known = halves.lookup({tile, axis}))
    return known;
  loop.getInitArgsMutable().append(initial);
  halves[{loop.getRegionIterArg(number), axis}] =
      loop.getBody()->addArgument(getHalfType(tile, axis), tile.getLoc());
  addResult(loop, number, axis);
  return halves.at({tile, axis});
}

Value Halves::addResult(Operation *op, unsigned number, int axis) {
  OpBuilder after(op->getNextNode());
  Value whole = op->getResult(number);
  Value standIn = UnrealizedConversionCastOp::create(after, op->getLoc(), getHalfType(whole, axis),
                                                     ValueRange())
                      .getResult(0);
  halves[{whole, axis}] = standIn;
  unsigned position = op->getNumResults() + addedResults[op].size();
  addedResults[op].push_back(standIn);
  // The place is taken first, since the operand's half may add further results.
  for (Region &region : op->getRegions())
    region.front().getTerminator()->insertOperands(position, standIn);
  for (Region &region : op->getRegions()) {
    Operation *yield = region.front().getTerminator();
    Value half = of(yield->getOperand(number), axis);
    yield->setOperand(position, half);
  }
  return standIn;
}

bool Halves::finish() {
  for (auto &[op, standIns] : addedResults) {
    OperationState state(op->getLoc(), op->getName(), op->getOperands(), op->getResultTypes(),
                         op->getAttrs());
    state.addTypes(ValueRange(standIns).getTypes());
    for (Region &region : op->getRegions())
      state.addRegion()->takeBody(region);
    ValueRange results = OpBuilder(op).create(state)->getResults();
    op->replaceAllUsesWith(results.drop_back(standIns.size()));
    op->erase();
    for (auto [standIn, result] : llvm::zip_equal(standIns, results.take_back(standIns.size()))) {
      standIn.replaceAllUsesWith(result);
      standIn.getDefiningOp()->erase();
    }
  }
  return !hasFailed;
}

} // namespace ridge::gpu
