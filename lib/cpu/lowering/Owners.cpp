#include "lib/cpu/lowering/Owners.h"

#include "lib/cpu/lowering/Atomics.h"
#include "lib/cpu/lowering/Elementwise.h"
#include "lib/cpu/lowering/GlobalAccess.h"
#include "lib/cpu/lowering/Neighbours.h"
#include "lib/cpu/runtime/EntryPoint.h"
#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::cpu {

/// Skipping a shorter run saves too little.
static constexpr int64_t kMinOwnedRunBytes = 128;
/// Every owner may compute a tile that is this many times smaller than an update.
static constexpr int64_t kSmallShare = 8;

/// Null, or the splat `n` if the update has offsets like `row * n + i % n`.
static Value findRunLength(const KernelPlan &plan, StoreOp update) {
  Access access = *Access::of(update);
  if (locksRows(plan, update) || findUsualStep(access.offsets, getVectorAxis(access.shape())) != 1)
    return {};
  llvm::SmallSetVector<Value, 16> terms;
  terms.insert(access.offsets);
  for (size_t next = 0; next < terms.size(); ++next) {
    Operation *op = terms[next].getDefiningOp();
    if (isa_and_present<arith::AddIOp, arith::ExtSIOp>(op))
      terms.insert_range(op->getOperands());
    if (isa_and_present<arith::RemSIOp>(op) && isSplat(op->getOperand(1)))
      return op->getOperand(1);
  }
  return {};
}

bool mayHaveOwners(const KernelPlan &plan) {
  if (plan.copies.updates.size() != 1 || plan.copies.updates.front().second.size() != 1)
    return false;
  StoreOp update = plan.copies.updates.front().second.front();
  if (isComputedFirst(plan, update) || (!locksRows(plan, update) && !findRunLength(plan, update)))
    return false;
  auto count = [](Value value) { return ShapedType::getNumElements(getShape(value.getType())); };
  auto isLarge = [&](Value value) {
    return isTile(value) && count(value) * kSmallShare > count(update.getValue());
  };
  auto check = [&](Operation *op) {
    auto isKept = [&](Value result) { return isLarge(result) && plan.fusion.isStored(result); };
    bool isRepeatable =
        op == update || (!isa<StoreOp, PrintOp>(op) && llvm::none_of(op->getResults(), isKept) &&
                         (isPointwise(op) || isa<ViewOp, AssertOp>(op) ||
                          llvm::none_of(op->getOperands(), isLarge)));
    return isRepeatable ? WalkResult::advance() : WalkResult::interrupt();
  };
  return !plan.kernel->walk(check).wasInterrupted();
}

Value ownersPay(ProgramEmitter &program) {
  VectorBuilder &code = program.code;
  StoreOp update = program.plan.copies.updates.front().second.front();
  Value length = findRunLength(program.plan, update);
  if (!length)
    return code.boolean(true);
  auto splat = length.getDefiningOp<SplatOp>();
  auto getParameter = [&](Value value) { return program.findScalar(value); };
  length = splat ? recompute(code, splat.getSource(), getParameter)
                 : emitConstant(code, cast<SplatElementsAttr>(
                                          length.getDefiningOp<arith::ConstantOp>().getValue())
                                          .getSplatValue<TypedAttr>());
  return length
             ? code.atMost(kMinOwnedRunBytes / getElementBytes(update.getValue().getType()), length)
             : code.boolean(false);
}

OwnedPart::OwnedPart(ProgramEmitter &program)
    : code(program.code),
      begin(program.readLaunchInfo(offsetof(ProgramInfo, owned_begin), code.getI64Type())),
      end(program.readLaunchInfo(offsetof(ProgramInfo, owned_end), code.getI64Type())),
      hasOwners(code.less(
          0, program.readLaunchInfo(offsetof(ProgramInfo, is_owner), code.getI32Type()))) {}

Value OwnedPart::meets(Value first, Value last) const {
  Value reaches = code.atMost(begin, code.toAddress(last));
  return code.bitAnd(reaches, code.less(code.toAddress(first), end));
}

Value OwnedPart::holdsAll() const {
  return code.bitAnd(code.equal(begin, 0), code.equal(end, INT64_MAX));
}

Value OwnedPart::meetsRun(const IterationPoint &row, StoreOp update) {
  if (!row.findLine(TileRef::of(Access::of(update)->offsets)))
    return code.boolean(true);
  auto locate = [&](Value position) {
    IterationPoint point(row.program, row.index, row.vectorAxis, /*lanes=*/1, Zone::Inside);
    point.run = row.run;
    point.index[row.vectorAxis] = position;
    return GlobalAccess(point, update).getPointer();
  };
  Value first = locate(row.run->begin), last = locate(code.sub(row.run->end, 1));
  // A run may go down as well as up.
  Value up = meets(first, last), down = meets(last, first);
  holdsRun = code.bitAnd(up, down);
  auto isBefore = [&](Value limit) {
    return code.apply<arith::ShRSIOp>(code.sub(code.toAddress(first), limit), 63);
  };
  Value isBeforeBegin = isBefore(begin);
  startsInside = code.bitXor(isBeforeBegin, isBefore(end));
  return code.bitOr(up, down);
}

void OwnedPart::restrict(const IterationPoint &point, const LaneAccess &all, Type element,
                         function_ref<void(const LaneAccess &)> perform) const {
  auto performAt = [&](Value pointers) {
    LaneAccess some = all;
    some.mask = code.bitAnd(meets(pointers, pointers), all.mask);
    perform(some);
  };
  if (getLanes(all.pointers) == all.lanes) {
    return code.when(holdsAll(), [&] { perform(all); }, [&] { performAt(all.pointers); });
  }
  Value last = code.advance(all.pointers, element, all.lanes - 1);
  auto performAtBorder = [&] {
    code.when(meets(all.pointers, last),
              [&] { performAt(code.advance(all.pointers, element, code.laneNumbers(all.lanes))); });
  };
  if (!point.run || !holdsRun)
    return code.when(holds(all.pointers, last), [&] { perform(all); }, performAtBorder);
  // Where a branch is mispredicted, the pointer is null, and so takes no line from its owner.
  LaneAccess own = all;
  own.pointers = code.toPointer(code.bitAnd(code.toAddress(all.pointers), startsInside));
  code.when(holdsRun, [&] { perform(own); }, performAtBorder);
}

} // namespace ridge::cpu
