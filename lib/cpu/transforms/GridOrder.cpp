#include "lib/cpu/transforms/GridOrder.h"

#include "lib/analysis/Effects.h"
#include "lib/transforms/Scalars.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::cpu {

static constexpr llvm::StringLiteral kFastestAxisAttr = "rcpu.fastest_axis";
static constexpr llvm::StringLiteral kAnyOrderAttr = "rcpu.any_order";

unsigned getFastestAxis(func::FuncOp kernel) {
  auto axis = kernel->getAttrOfType<IntegerAttr>(kFastestAxisAttr);
  return axis ? std::min<uint64_t>(axis.getValue().getLimitedValue(), 2) : 0;
}

void setFastestAxis(func::FuncOp kernel, unsigned axis) {
  kernel->setAttr(kFastestAxisAttr, Builder(kernel).getI32IntegerAttr(static_cast<int>(axis)));
}

bool allowsAnyOrder(func::FuncOp kernel) { return kernel->hasAttr(kAnyOrderAttr); }

void allowAnyOrder(func::FuncOp kernel) {
  kernel->setAttr(kAnyOrderAttr, UnitAttr::get(kernel.getContext()));
}

std::array<unsigned, 3> getGridOrder(func::FuncOp kernel) {
  unsigned fastest = getFastestAxis(kernel);
  return {fastest, fastest == 0 ? 1U : 0U, fastest == 2 ? 1U : 2U};
}

namespace {

/// A product of a constant and of sizes that are taken to be at least 1.
struct Factor {
  bool isLessThan(const Factor &other) const {
    auto isShared = [&](Value size) {
      return llvm::count(sizes, size) <= llvm::count(other.sizes, size);
    };
    return llvm::all_of(sizes, isShared) && constant <= other.constant &&
           (constant < other.constant || sizes.size() < other.sizes.size());
  }

  double constant = 1;
  SmallVector<Value, 2> sizes;
};

} // namespace

Value getFirstValue(Value value) {
  auto carried = dyn_cast<BlockArgument>(value);
  auto loop = carried ? dyn_cast<scf::ForOp>(carried.getOwner()->getParentOp()) : nullptr;
  OpOperand *initial = loop ? loop.getTiedLoopInit(carried) : nullptr;
  return initial ? getFirstValue(initial->get()) : value;
}

bool tellsProgramsApart(Operation *op) {
  return isa<scf::WhileOp>(op) || (!isa<StoreOp>(op) && op->getNumRegions() == 0 && !onlyReads(op));
}

/// What the program's id along `axis` is multiplied by, in the first term of `value` that has it.
static std::optional<Factor> findFactor(Value value, unsigned axis, int &visitsLeft) {
  Operation *op = getFirstValue(value).getDefiningOp();
  if (auto id = dyn_cast_if_present<ProgramIdOp>(op); id && id.getAxis() == axis)
    return Factor();
  if (isa_and_present<arith::RemSIOp>(op))
    return findFactor(op->getOperand(0), axis, visitsLeft);
  if (--visitsLeft < 0 || !isa_and_present<arith::AddIOp, arith::MulIOp, arith::ExtSIOp, AddPtrOp,
                                           AssumeOp, SplatOp, BroadcastOp, ReshapeOp>(op))
    return std::nullopt;
  for (OpOperand &operand : op->getOpOperands()) {
    std::optional<Factor> factor = findFactor(operand.get(), axis, visitsLeft);
    if (factor && isa<arith::MulIOp>(op)) {
      Value other = op->getOperand(1 - operand.getOperandNumber());
      while (isa_and_present<SplatOp, arith::ExtSIOp>(other.getDefiningOp()))
        other = other.getDefiningOp()->getOperand(0);
      if (APInt constant; matchPattern(other, m_ConstantInt(&constant)))
        factor->constant *= std::abs(constant.signedRoundToDouble());
      else
        factor->sizes.push_back(other);
    }
    if (factor)
      return factor;
  }
  return std::nullopt;
}

static std::optional<Factor> findFactor(Value address, unsigned axis) {
  int visitsLeft = 128;
  return findFactor(address, axis, visitsLeft);
}

bool isAdjacentAlong(Value address, unsigned axis) {
  std::optional<Factor> factor = findFactor(address, axis);
  return factor && factor->constant == 1 && factor->sizes.empty();
}

unsigned findInnermostAxis(Value address) {
  unsigned innermost = 0;
  std::optional<Factor> least = findFactor(address, 0);
  for (unsigned axis : {1, 2}) {
    if (std::optional<Factor> own = findFactor(address, axis);
        own && least && own->isLessThan(*least)) {
      innermost = axis;
      least = own;
    }
  }
  return innermost;
}

void groupPrograms(func::FuncOp kernel, unsigned axis, int64_t size) {
  SmallVector<ProgramIdOp> ids;
  kernel.walk([&](ProgramIdOp id) {
    if (id.getAxis() < 2)
      ids.push_back(id);
  });
  auto builder = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  auto count = [&](unsigned own) {
    return extendTo64(builder, NumProgramsOp::create(builder, own));
  };
  auto getId = [&](unsigned own) { return extendTo64(builder, ProgramIdOp::create(builder, own)); };
  Value number = arith::MulIOp::create(builder, getId(1), count(0));
  number = arith::AddIOp::create(builder, number, getId(0));
  Value full = makeInteger(builder, builder.getI64Type(), size);
  Value perGroup = arith::MulIOp::create(builder, count(1 - axis), full);
  Value first =
      arith::MulIOp::create(builder, arith::DivUIOp::create(builder, number, perGroup), full);
  Value place = arith::RemUIOp::create(builder, number, perGroup);
  Value height =
      arith::MinUIOp::create(builder, arith::SubIOp::create(builder, count(axis), first), full);
  Value along =
      arith::AddIOp::create(builder, first, arith::RemUIOp::create(builder, place, height));
  Value across = arith::DivUIOp::create(builder, place, height);
  // The mask changes nothing, but shows that no id is negative.
  auto toId = [&](Value wide) -> Value {
    Value id = arith::TruncIOp::create(builder, builder.getI32Type(), wide);
    return arith::AndIOp::create(builder, id, makeInteger(builder, id.getType(), INT32_MAX));
  };
  std::array renumbered{toId(along), toId(across)};
  for (ProgramIdOp id : ids) {
    id.replaceAllUsesWith(renumbered[id.getAxis() != axis]);
    id.erase();
  }
}

void spellOutGridOrder(func::FuncOp kernel) {
  unsigned fastest = getFastestAxis(kernel);
  if (fastest == 0)
    return;
  auto builder = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  SmallVector<ProgramIdOp> old;
  kernel.walk([&](ProgramIdOp id) { old.push_back(id); });
  auto getSize = [&](unsigned axis) {
    return extendTo64(builder, NumProgramsOp::create(builder, axis));
  };
  Value number = makeInteger(builder, builder.getI64Type(), 0);
  for (unsigned axis : llvm::reverse(llvm::seq(fastest + 1)))
    number = builder.createOrFold<arith::AddIOp>(
        builder.createOrFold<arith::MulIOp>(number, getSize(axis)),
        extendTo64(builder, ProgramIdOp::create(builder, axis)));
  std::array<unsigned, 3> order = getGridOrder(kernel);
  for (unsigned axis : ArrayRef(order).take_front(fastest + 1)) {
    Value id = arith::TruncIOp::create(builder, builder.getI32Type(),
                                       arith::RemUIOp::create(builder, number, getSize(axis)));
    // This tells the analyses what they know of any program's id.
    id = arith::MaxSIOp::create(builder, id, makeInteger(builder, id.getType(), 0));
    number = arith::DivUIOp::create(builder, number, getSize(axis));
    for (ProgramIdOp each : old)
      if (each.getAxis() == axis)
        each.replaceAllUsesWith(id);
  }
  kernel->removeAttr(kFastestAxisAttr);
}

} // namespace ridge::cpu
