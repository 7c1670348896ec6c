#include "lib/analysis/Ranges.h"
#include "lib/transforms/Passes.h"
#include "lib/transforms/RangeMask.h"
#include "lib/transforms/Scalars.h"
#include "lib/transforms/StridedForm.h"

using namespace mlir;

namespace ridge {

#define GEN_PASS_DEF_RAISEVIEWS
#include "lib/transforms/Passes.h.inc"

static Value buildView(ImplicitLocOpBuilder &builder, RankedTensorType tile,
                       const StridedForm &pointers, const RangeMask &mask) {
  auto orConstant = [&](Value value, unsigned bits, int64_t fallback) {
    return value ? value : makeInteger(builder, builder.getIntegerType(bits), fallback);
  };
  SmallVector<Value> strides, lower, upper;
  for (auto [size, stride, range] :
       llvm::zip_equal(tile.getShape(), pointers.strides, mask.ranges)) {
    strides.push_back(orConstant(stride, 64, 0));
    lower.push_back(orConstant(range.lower, 32, 0));
    upper.push_back(orConstant(range.upper, 32, size));
  }
  for (auto [axis, range] : llvm::enumerate(mask.ranges)) {
    Value condition = range.condition;
    if (axis == 0 && mask.condition)
      condition = condition ? builder.createOrFold<arith::AndIOp>(condition, mask.condition)
                            : mask.condition;
    if (condition)
      upper[axis] = builder.createOrFold<arith::SelectOp>(
          condition, upper[axis], makeInteger(builder, builder.getI32Type(), 0));
  }
  return ViewOp::create(builder, ViewType::get(tile), pointers.start, strides, lower, upper,
                        pointers.rest);
}

/// Also for tiles that were made after `facts`. A null tile is constant.
static bool isConstantAlong(Value tile, unsigned axis, const AxisAnalysis &facts, int depth = 8) {
  if (!tile || !hasTileShape(tile.getType()) || isSplat(tile) ||
      facts.get(tile, axis).constancy == getShape(tile.getType())[axis])
    return true;
  Operation *op = tile.getDefiningOp();
  return op && depth > 0 && (isa<BroadcastOp>(op) || op->hasTrait<OpTrait::Elementwise>()) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return isConstantAlong(operand, axis, facts, depth - 1);
         });
}

/// Whether a wrap along any axis would put an element that is accessed 2^31 or more from its
/// neighbour. It need not if the rest makes up for it, or if the mask skips the elements around it.
static bool areRisksRemote(const StridedForm &pointers, const RangeMask &mask,
                           const AxisAnalysis &facts) {
  for (auto [axis, risk] : llvm::enumerate(pointers.risks)) {
    if (risk == Risk::None)
      continue;
    if (risk == Risk::Compound || !isConstantAlong(pointers.rest, axis, facts))
      return false;
    Value lower = mask.ranges[axis].lower;
    if (risk == Risk::Leap && (!isConstantAlong(mask.rest, axis, facts) ||
                               (lower && getRange(lower).getUnsignedMax().ugt(1))))
      return false;
  }
  return true;
}

/// Returns false, and leaves the access as it is, if its strided form would be wrong where a 32-bit
/// offset wraps. The pass then tries again with forms that tolerate a lower `Risk`.
template <typename AccessOp>
static bool raiseAccess(AccessOp op, const StridedForms &indices, const RangeMasks &masks,
                        const AxisAnalysis &facts) {
  Type address = op.getAddress().getType();
  if (!hasTileShape(address))
    return true;
  StridedForm pointers = indices.get(op.getAddress());
  if (!pointers.start) {
    emitRemark(op.getLoc()) << "these pointers do not come from one base pointer, so each has its "
                               "own address; add a tile of offsets to a scalar pointer if you can";
    return true;
  }

  auto tile = cast<RankedTensorType>(getAccessedType(address));
  RangeMask mask = op.getMask() ? masks.get(op.getMask()) : RangeMask();
  mask.ranges.resize(tile.getRank());
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  mask.settle(builder, pointers);
  if (!areRisksRemote(pointers, mask, facts))
    return false;
  op.getAddressMutable().assign(buildView(builder, tile, pointers, mask));
  if (mask.rest)
    op.getMaskMutable().assign(mask.rest);
  else
    op.getMaskMutable().clear();
  return true;
}

/// Whether the kernel makes pointers from integers, or to smaller elements. The lengths of its
/// arguments then say nothing of how many elements a pointer can reach.
static bool outrunsArguments(Operation *kernel) {
  auto visit = [](PtrCastOp cast) {
    auto from = dyn_cast<PointerType>(getElementTypeOrSelf(cast.getSource()));
    auto to = dyn_cast<PointerType>(getElementTypeOrSelf(cast.getType()));
    bool outruns =
        to && (!from || getElementBytes(to.getPointee()) < getElementBytes(from.getPointee()));
    return outruns ? WalkResult::interrupt() : WalkResult::advance();
  };
  return kernel->walk(visit).wasInterrupted();
}

namespace {
struct RaiseViews : impl::RaiseViewsBase<RaiseViews> {
  using RaiseViewsBase::RaiseViewsBase;

  void runOnOperation() override {
    AxisAnalysis facts(getOperation());
    // There is one round for each level of risk. The ops are listed once, so that a round does not
    // analyse those that the rounds before it have inserted.
    SmallVector<Operation *> ops;
    DenseSet<Operation *> left;
    getOperation().walk([&](Operation *op) {
      ops.push_back(op);
      if (isa<LoadOp, StoreOp>(op))
        left.insert(op);
    });
    bool areArraysShort = narrowStrides && !outrunsArguments(getOperation());
    for (Risk tolerated : {Risk::Leap, Risk::Run, Risk::None}) {
      if (left.empty() || (tolerated != Risk::None && !areArraysShort))
        continue;
      StridedForms indices(tolerated);
      RangeMasks masks;
      for (Operation *op : ops) {
        indices.visit(op, facts);
        masks.visit(op, indices, facts);
        if (left.contains(op) &&
            (isa<LoadOp>(op) ? raiseAccess(cast<LoadOp>(op), indices, masks, facts)
                             : raiseAccess(cast<StoreOp>(op), indices, masks, facts)))
          left.erase(op);
      }
    }
  }
};
} // namespace

} // namespace ridge
