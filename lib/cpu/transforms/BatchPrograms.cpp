#include "lib/cpu/transforms/BatchPrograms.h"

#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/GridOrder.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/transforms/Scalars.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::cpu {

/// A batch is as wide as leaves its largest tile with `kUsualElements`. Rows of a few cache lines
/// are worth a tile of up to `kMaxElements`, and under one line nothing is gained.
static constexpr int64_t kMinBatch = 16, kWideBatch = 64, kMaxBatch = 1024;
static constexpr int64_t kUsualElements = 64 << 10, kMaxElements = 256 << 10;

static int64_t countElements(Value value) {
  return ShapedType::getNumElements(getShape(value.getType()));
}

/// The only side of a branch that does anything, if it yields nothing; else null.
static Block *getOnlySide(scf::IfOp branch) {
  auto isIdle = [](Block *side) { return !side || side->without_terminator().empty(); };
  if (branch.getNumResults() > 0)
    return nullptr;
  return isIdle(branch.elseBlock())   ? branch.thenBlock()
         : isIdle(branch.thenBlock()) ? branch.elseBlock()
                                      : nullptr;
}

/// Whether `op` is an atomic that a program makes once, and so cannot wait by.
static bool isTicket(Operation *op) {
  auto atomic = dyn_cast<AtomicRMWOp>(op);
  return atomic && atomic.getScope() != MemoryScope::System &&
         !llvm::is_contained({AtomicKind::Load, AtomicKind::Store}, atomic.getKind()) &&
         !isTile(atomic) && !op->getParentOfType<LoopLikeOpInterface>();
}

static bool isAccess(Operation *op) { return isa<LoadOp, StoreOp, AtomicRMWOp>(op); }

namespace {

class Batcher {
public:
  Batcher(func::FuncOp kernel, unsigned axis)
      : kernel(kernel), axis(axis), builder(kernel.getLoc(), kernel.getContext()) {}

  /// A `wanted` width other than 0 is taken as far as the tiles allow, whatever the gain.
  bool match(int64_t wanted) {
    SmallVector<Operation *> accesses;
    WalkResult survey = kernel.walk([&](Operation *op) {
      if (auto id = dyn_cast<ProgramIdOp>(op); id && id.getAxis() == axis)
        varying.insert(id);
      if (isAccess(op))
        accesses.push_back(op);
      return tellsProgramsApart(op) && !isTicket(op) ? WalkResult::interrupt()
                                                     : WalkResult::advance();
    });
    if (survey.wasInterrupted())
      return false;
    int64_t largest = 1;
    for (size_t next = 0; next < varying.size(); ++next) {
      largest = std::max(largest, countElements(varying[next]));
      for (OpOperand &use : varying[next].getUses())
        if (!follow(use))
          return false;
    }
    // An update that all programs make alike would be made only once.
    for (Operation *access : accesses)
      if (auto store = dyn_cast<StoreOp>(access);
          (store ? getUpdateKind(store).has_value() : isTicket(access)) &&
          !batched.contains(access))
        return false;
    if (wanted > 0) {
      width = std::min(wanted, kMaxTileElements / largest);
      return width >= kMinBatch && !varying.empty();
    }
    width = std::clamp(kUsualElements / largest, std::min(kWideBatch, kMaxElements / largest),
                       kMaxBatch);
    llvm::erase_if(accesses, [&](Operation *op) { return !varying.contains(op->getOperand(0)); });
    return width >= kMinBatch && isWorthwhile(accesses);
  }

  void run() {
    builder.setInsertionPointToStart(&kernel.front());
    Value first = ProgramIdOp::create(builder, axis);
    Type i32 = builder.getI32Type();
    auto line = RankedTensorType::get(width, i32);
    Value count = JoinProgramsOp::create(builder, i32, i32, first, ArrayRef<int64_t>{1},
                                         ArrayRef<int64_t>{0}, ArrayRef<int64_t>{width, 1})
                      .getFirst();
    Value position = ArangeOp::create(builder, line);
    // Only the ids of programs that are not taken on can wrap.
    ids = arith::AddIOp::create(builder, SplatOp::create(builder, line, first), position,
                                arith::IntegerOverflowFlags::nsw);
    Value isTaken = arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, position,
                                          SplatOp::create(builder, line, count));
    for (Value value : varying)
      value.setType(RankedTensorType::get(getBatchShape(value), getElementTypeOrSelf(value)));
    varying.insert(ids);
    varying.insert(isTaken);
    rewrite(kernel.front(), isTaken);
    setFastestAxis(kernel, axis);
  }

private:
  /// Adds what `use` makes vary. Returns false if that cannot have a position for each program.
  bool follow(OpOperand &use) {
    Operation *op = use.getOwner();
    if (auto loop = dyn_cast<scf::ForOp>(op))
      return use.getOperandNumber() >= loop.getNumControlOperands() &&
             carry(loop, use.getOperandNumber() - loop.getNumControlOperands());
    if (isa<scf::YieldOp>(op))
      return carry(op->getParentOp(), use.getOperandNumber());
    batched.insert(op);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return getOnlySide(branch) != nullptr;
    varying.insert_range(op->getResults());
    // A combiner must not see a varying value, nor loop over what the idle positions hold.
    return !op->getParentOfType<ReduceOp>() && !op->getParentOfType<ScanOp>() &&
           (isa<ReduceOp, ScanOp>(op) ? isElementwise(op->getRegion(0))
                                      : isElementwise(op) || isAccess(op) ||
                                            isa<SplatOp, BroadcastOp, ReshapeOp, PermuteOp>(op));
  }

  bool carry(Operation *op, unsigned position) {
    varying.insert(op->getResult(position));
    if (auto loop = dyn_cast<scf::ForOp>(op))
      varying.insert(loop.getRegionIterArg(position));
    return isa<scf::ForOp, scf::IfOp>(op);
  }

  /// Where programs have tiles, one must lie across memory. Else no loop may come to gather.
  bool isWorthwhile(ArrayRef<Operation *> accesses) const {
    auto hasTile = [](Operation *op) { return countElements(op->getOperand(0)) > 1; };
    auto isSideBySide = [&](Operation *op) { return isAdjacentAlong(op->getOperand(0), axis); };
    if (llvm::any_of(accesses, hasTile))
      return llvm::any_of(accesses, [&](Operation *op) {
        Value address = op->getOperand(0);
        return hasTile(op) && isSideBySide(op) &&
               findUsualStep(getFirstValue(address), getVectorAxis(getShape(address.getType()))) !=
                   1;
      });
    return llvm::any_of(accesses, isSideBySide) && llvm::all_of(accesses, [&](Operation *op) {
             return isSideBySide(op) || !op->getParentOfType<scf::ForOp>();
           });
  }

  /// For a value that has no such axis yet.
  SmallVector<int64_t> getBatchShape(Value value) const {
    SmallVector<int64_t> shape(getShape(value.getType()));
    shape.push_back(width);
    return shape;
  }

  /// Repeats a value, whether it varies or not, to fill `shape`.
  Value spread(Value value, ArrayRef<int64_t> shape) {
    auto type = RankedTensorType::get(shape, getElementTypeOrSelf(value));
    if (isTile(value) && !varying.contains(value) && isSplat(value))
      value = getSplatScalar(builder, value);
    if (!isTile(value))
      return builder.createOrFold<SplatOp>(type, value);
    SmallVector<int64_t> own(getShape(value.getType()));
    if (!varying.contains(value))
      own.push_back(1);
    own.insert(own.begin(), shape.size() - own.size(), 1);
    return builder.createOrFold<BroadcastOp>(
        type, builder.createOrFold<ReshapeOp>(type.clone(own), value));
  }

  void spreadLike(OpOperand &operand, Value model) {
    if (varying.contains(model))
      operand.set(spread(operand.get(), getShape(model.getType())));
  }

  void replace(Operation *op, Value value) {
    op->getResult(0).replaceAllUsesWith(value);
    varying.insert(value);
    // A later op may take the address of this one.
    varying.remove(op->getResult(0));
    batched.erase(op);
    op->erase();
  }

  /// `isOn` says which programs run `block`.
  void rewrite(Block &block, Value isOn) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      builder.setInsertionPoint(&op);
      builder.setLoc(op.getLoc());
      if (auto branch = dyn_cast<scf::IfOp>(op); branch && batched.contains(branch)) {
        rewriteBranch(branch, isOn);
      } else if (isa<scf::ForOp, scf::IfOp>(op)) {
        if (auto loop = dyn_cast<scf::ForOp>(op))
          for (auto [initial, result] : llvm::zip(loop.getInitArgsMutable(), loop.getResults()))
            spreadLike(initial, result);
        for (Region &region : op.getRegions())
          for (Block &inner : region)
            rewrite(inner, isOn);
      } else if (isa<scf::YieldOp>(op)) {
        for (auto [next, result] : llvm::zip(op.getOpOperands(), op.getParentOp()->getResults()))
          spreadLike(next, result);
      } else if (isa<ProgramIdOp>(op) && varying.contains(op.getResult(0))) {
        replace(&op, ids);
      } else if (batched.contains(&op)) {
        rewrite(&op, isOn);
      }
    }
  }

  void rewrite(Operation *op, Value isOn) {
    if (isa<SplatOp, AssumeOp>(op))
      return replace(op, spread(op->getOperand(0), getShape(op->getResult(0).getType())));
    if (auto permute = dyn_cast<PermuteOp>(op)) {
      SmallVector<int32_t> order(permute.getOrder());
      order.push_back(static_cast<int32_t>(order.size()));
      return permute.setOrder(order);
    }
    if (isa<BroadcastOp, ReshapeOp>(op))
      return;
    // The condition of a `where` may be a scalar.
    Value model = isa<arith::SelectOp>(op) ? op->getResult(0)
                                           : *llvm::find_if(op->getOperands(), [&](Value operand) {
                                               return varying.contains(operand);
                                             });
    for (OpOperand &operand : op->getOpOperands())
      spreadLike(operand, model);
    if (!isAccess(op))
      return;
    MutableOperandRange mask =
        TypeSwitch<Operation *, MutableOperandRange>(op).Case<LoadOp, StoreOp, AtomicRMWOp>(
            [](auto access) { return access.getMaskMutable(); });
    isOn = spread(isOn, getShape(model.getType()));
    mask.assign(mask.empty() ? isOn : arith::AndIOp::create(builder, mask[0].get(), isOn));
  }

  /// The side runs if any program takes it, so what is the same for all needs no mask.
  void rewriteBranch(scf::IfOp branch, Value isOn) {
    Block *side = getOnlySide(branch);
    Value condition = branch.getCondition();
    bool isElse = side != branch.thenBlock();
    if (isElse)
      condition = builder.createOrFold<arith::XOrIOp>(condition,
                                                      makeInteger(builder, condition.getType(), 1));
    isOn = arith::AndIOp::create(builder, isOn, condition);
    varying.insert(isOn);
    Value isAnyOn = buildLargest(builder, arith::ExtUIOp::create(builder, ids.getType(), isOn));
    branch.getConditionMutable().set(
        arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, isAnyOn,
                              makeInteger(builder, isAnyOn.getType(), !isElse)));
    rewrite(*side, isOn);
  }

  func::FuncOp kernel;
  unsigned axis;
  ImplicitLocOpBuilder builder;
  int64_t width = 0;
  /// The values that differ between the programs of a batch, and the ops that take one.
  llvm::SetVector<Value> varying;
  DenseSet<Operation *> batched;
  Value ids;
};

} // namespace

bool batchPrograms(func::FuncOp kernel, unsigned axis, int64_t width) {
  Batcher batcher(kernel, axis);
  if (!batcher.match(width))
    return false;
  batcher.run();
  return true;
}

bool batchPrograms(func::FuncOp kernel) {
  return llvm::any_of(llvm::seq(3U), [&](unsigned axis) { return batchPrograms(kernel, axis, 0); });
}

} // namespace ridge::cpu
