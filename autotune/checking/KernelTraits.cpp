#include "autotune/checking/KernelTraits.h"

#include "dialect/ridge/DotAttributes.h"
#include "lib/analysis/Access.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/compiler/KernelModule.h"

#include "mlir/Analysis/SliceWalk.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::tuner {

/// A few units in the last place for the narrow types, where one rounding dominates, and room for
/// long sums in any order for the wide ones.
static double getTolerance(unsigned significandBits) {
  return significandBits >= 53   ? 1e-9
         : significandBits >= 24 ? 1e-4
         : significandBits >= 11 ? 1e-2
         : significandBits >= 8  ? 3e-2
                                 : 0.3;
}

/// Tensor cores cut a sum of 8-bit floats to 14 bits at each step, and always towards zero, so the
/// loss grows with the number of steps. It is small only if the sum moves to fp32 now and then.
static unsigned getFloat8DotBits(DotOp dot) {
  static constexpr unsigned kShortSumBits = 11, kLongSumBits = 8;
  bool isShort = getImpreciseDepth(dot) || matchPattern(dot.getAccumulator(), m_AnyZeroFloat());
  return isShort ? kShortSumBits : kLongSumBits;
}

/// The precision that `op` rounds to; nothing if it gives no floats or only moves them.
static std::optional<unsigned> getSignificandBits(Operation *op, Target target) {
  static constexpr unsigned kTF32Bits = 11;
  if (op->getNumResults() == 0)
    return std::nullopt;
  auto type = dyn_cast<FloatType>(getElementTypeOrSelf(op->getResult(0).getType()));
  if (!type)
    return std::nullopt;
  if (auto dot = dyn_cast<DotOp>(op)) {
    if (target.isCuda() && isFloat8(dot.getLhs().getType()))
      return getFloat8DotBits(dot);
    bool isTF32 = target.isCuda() && dot.getPrecision() == DotPrecision::TF32 &&
                  getElementTypeOrSelf(dot.getLhs().getType()).isF32();
    return isTF32 ? kTF32Bits : type.getFPMantissaWidth();
  }
  bool onlyMoves = isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op) ||
                   isa<scf::SCFDialect>(op->getDialect()) ||
                   (isa<RidgeDialect>(op->getDialect()) && !isa<AtomicRMWOp>(op));
  return onlyMoves ? std::nullopt : std::optional(type.getFPMantissaWidth());
}

static bool isWideInteger(Value value) { return getElementTypeOrSelf(value).isInteger(64); }

/// Whether `integer` may hold an address that no pointer of the kernel's gave it.
static bool mayBeForeignAddress(Value integer) {
  bool comesFromPointer = false;
  WalkContinuation walk = walkSlice(integer, [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (!isWideInteger(value) || isa_and_present<PtrCastOp>(op)) {
      comesFromPointer |= isWideInteger(value);
      return WalkContinuation::skip();
    }
    return op && isMemoryEffectFree(op) && op->getNumRegions() == 0
               ? WalkContinuation::advanceTo(op->getOperands())
               : WalkContinuation::interrupt();
  });
  return walk.wasInterrupted() || !comesFromPointer;
}

static bool mayWriteElsewhere(func::FuncOp kernel) {
  bool makesAddresses = false, writesThere = false, passesAddresses = false;
  kernel.walk([&](Operation *op) {
    if (auto cast = dyn_cast<PtrCastOp>(op))
      makesAddresses |= getElementTypeOrSelf(cast.getSource()).isInteger() &&
                        mayBeForeignAddress(cast.getSource());
    else if (isa<StoreOp, AtomicRMWOp, AtomicCASOp>(op))
      writesThere |= mayComeFromInteger(Access::of(op)->base);
    else if (isa<InlineAsmOp>(op) && !isMemoryEffectFree(op))
      for (Value operand : op->getOperands()) {
        passesAddresses |= isWideInteger(operand);
        writesThere |=
            isa<PointerType>(getElementTypeOrSelf(operand)) && mayComeFromInteger(operand);
      }
  });
  return (makesAddresses && writesThere) || passesAddresses;
}

/// Whether `value` may be computed from what memory holds.
static bool dependsOnData(Value value) {
  auto visit = [](Value part) {
    Operation *op = part.getDefiningOp();
    if (!op)
      return WalkContinuation::skip();
    return isMemoryEffectFree(op) ? WalkContinuation::advanceTo(op->getOperands())
                                  : WalkContinuation::interrupt();
  };
  return walkSlice(value, visit).wasInterrupted();
}

static bool isVolatileLoad(Operation *op) {
  auto load = dyn_cast<LoadOp>(op);
  return load && load.getIsVolatile();
}

/// Whether `op` shows in which order programs run, or where an array lies.
static bool variesBetweenRuns(Operation *op) {
  if (auto atomic = dyn_cast<AtomicRMWOp>(op))
    return !op->use_empty() || atomic.getKind() == AtomicKind::Exchange ||
           atomic.getKind() == AtomicKind::Store;
  if (isa<PtrCastOp>(op))
    return isWideInteger(op->getResult(0));
  return isa<AtomicCASOp>(op) || isVolatileLoad(op);
}

/// Adds what `use` flows into to `values`. Returns false if it may decide an access or a branch.
static bool followData(OpOperand &use, SetVector<Value> &values) {
  Operation *op = use.getOwner();
  if (auto store = dyn_cast<StoreOp>(op))
    return &use == &store.getValueMutable();
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    Value variable = loop.getTiedLoopRegionIterArg(&use);
    if (variable)
      values.insert_range(std::array<Value, 2>{variable, loop.getTiedLoopResult(&use)});
    return variable != nullptr;
  }
  if (isa<scf::YieldOp>(op) && isa<scf::ForOp, scf::IfOp>(op->getParentOp())) {
    if (auto loop = dyn_cast<scf::ForOp>(op->getParentOp()))
      values.insert(loop.getRegionIterArg(use.getOperandNumber()));
    values.insert(op->getParentOp()->getResult(use.getOperandNumber()));
    return true;
  }
  values.insert_range(op->getResults());
  return isMemoryEffectFree(op) && !op->hasTrait<OpTrait::IsTerminator>() &&
         !isa<scf::SCFDialect>(op->getDialect());
}

static bool reachesOnlyStoredValues(Value scalar) {
  SetVector<Value> values;
  values.insert(scalar);
  for (size_t next = 0; next < values.size(); ++next)
    for (OpOperand &use : values[next].getUses())
      if (!followData(use, values))
        return false;
  return true;
}

static bool addsFloats(Operation *op) {
  auto atomic = dyn_cast<AtomicRMWOp>(op);
  return atomic && atomic.getKind() == AtomicKind::Add &&
         isa<FloatType>(getElementTypeOrSelf(atomic.getValue()));
}

static bool isRoundedFromFloat(Value stored) {
  auto visit = [](Value value) {
    Operation *op = value.getDefiningOp();
    if (isa_and_present<arith::FPToSIOp, arith::FPToUIOp>(op))
      return WalkContinuation::interrupt();
    return op && isMemoryEffectFree(op) && isa<IntegerType>(getElementTypeOrSelf(value))
               ? WalkContinuation::advanceTo(op->getOperands())
               : WalkContinuation::skip();
  };
  return walkSlice(stored, visit).wasInterrupted();
}

KernelTraits KernelTraits::of(const KernelModule &kernel, Target target) {
  std::vector<bool> none(kernel.parameters().size());
  KernelTraits traits{kernel.parameters(), none, none, none};
  for (auto [parameter, value] :
       llvm::zip_equal(traits.parameters, kernel.function().getArguments()))
    traits.isPlainData.push_back(!parameter.isPointer && reachesOnlyStoredValues(value));
  unsigned leastBits = UINT_MAX;
  kernel.function().walk([&](Operation *op) {
    traits.programsInteract |= isa<AtomicRMWOp, AtomicCASOp>(op) || isVolatileLoad(op);
    traits.hasOneResult &= !variesBetweenRuns(op);
    traits.hasLoops |= isa<LoopLikeOpInterface>(op);
    leastBits = std::min(leastBits, getSignificandBits(op, target).value_or(UINT_MAX));
    std::optional<Access> access = Access::of(op);
    if (!access)
      return;
    llvm::SmallBitVector origins = getOrigins(access->base);
    auto markIf = [&](std::vector<bool> &flags, bool condition) {
      for (unsigned parameter : origins.set_bits())
        flags[parameter] = flags[parameter] || condition;
    };
    auto store = dyn_cast<StoreOp>(op);
    traits.scatters |= store && dependsOnData(store.getAddress());
    markIf(traits.isRead, !store);
    markIf(traits.isSummed, addsFloats(op));
    markIf(traits.isRounded, store && isRoundedFromFloat(store.getValue()));
  });
  traits.takesWideIntegers = llvm::any_of(traits.parameters, [](const KernelParameter &parameter) {
    return !isFloat(parameter.type) && bitWidth(parameter.type) == 64;
  });
  traits.writesElsewhere = mayWriteElsewhere(kernel.function());
  traits.relativeTolerance = getTolerance(leastBits);
  return traits;
}

} // namespace ridge::tuner
