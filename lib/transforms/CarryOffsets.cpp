#include "lib/transforms/CarryOffsets.h"

#include "lib/transforms/Passes.h"
#include "lib/transforms/Scalars.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge {

#define GEN_PASS_DEF_CARRYOFFSETS
#include "lib/transforms/Passes.h.inc"

namespace {

/// A tile as `origin` plus and minus some splats.
struct Advance {
  struct Step {
    Value splat;
    bool isSubtracted;
  };

  Value origin;
  SmallVector<Step> steps;

  /// Strips the uniform steps that `tile` takes within `region`.
  static Advance of(Value tile, Region &region) {
    Advance advance{tile};
    while (advance.origin.getParentRegion() == &region) {
      Operation *op = advance.origin.getDefiningOp();
      if (auto assume = dyn_cast_if_present<AssumeOp>(op)) {
        advance.origin = assume.getSource();
        continue;
      }
      if (!isa_and_present<AddPtrOp, arith::AddIOp, arith::SubIOp>(op))
        break;
      Value moved = op->getOperand(0), step = op->getOperand(1);
      if (isa<arith::AddIOp>(op) && !isSplat(step))
        std::swap(moved, step);
      if (!isSplat(step))
        break;
      advance.steps.push_back({step, isa<arith::SubIOp>(op)});
      advance.origin = moved;
    }
    return advance;
  }

  /// Makes `use`, an operand of a terminator, pass on `offset` plus the steps.
  void passOffset(OpOperand &use, Value offset) const {
    ImplicitLocOpBuilder builder(use.get().getLoc(), use.getOwner());
    for (const Step &step : steps) {
      Value amount = getSplatScalar(builder, step.splat);
      if (amount.getType() != offset.getType())
        amount = extendTo64(builder, amount);
      offset = step.isSubtracted ? builder.createOrFold<arith::SubIOp>(offset, amount)
                                 : builder.createOrFold<arith::AddIOp>(offset, amount);
    }
    use.set(offset);
  }
};

} // namespace

static bool isIndexTile(Value value) {
  return hasTileShape(value.getType()) &&
         isa<PointerType, IntegerType>(getElementTypeOrSelf(value));
}

/// Pointers advance in 64 bits; integers wrap in their own width.
static Type getOffsetType(Value tile) {
  Type element = getElementTypeOrSelf(tile);
  return isa<PointerType>(element) ? IntegerType::get(tile.getContext(), 64) : element;
}

static Value makeZeroOffset(Value tile, Operation *before) {
  ImplicitLocOpBuilder builder(before->getLoc(), before);
  return makeInteger(builder, getOffsetType(tile), 0);
}

/// Turns `carried` from a tile into an offset, and gives its users `origin` plus that offset.
static void retypeAsOffset(Value carried, Value origin) {
  ImplicitLocOpBuilder builder(carried.getLoc(), carried.getContext());
  builder.setInsertionPointAfterValue(carried);
  carried.setType(getOffsetType(origin));
  auto splat =
      SplatOp::create(builder, withElementType(origin.getType(), carried.getType()), carried);
  Value tile = isa<PointerType>(getElementTypeOrSelf(origin))
                   ? Value(AddPtrOp::create(builder, origin, splat))
                   : Value(arith::AddIOp::create(builder, origin, splat));
  carried.replaceAllUsesExcept(tile, splat);
}

void carryOffsets(scf::ForOp loop) {
  for (BlockArgument carried : llvm::make_filter_range(loop.getRegionIterArgs(), isIndexTile)) {
    OpOperand &init = *loop.getTiedLoopInit(carried),
              &next = *loop.getTiedLoopYieldedValue(carried);
    Advance advance = Advance::of(next.get(), loop.getRegion());
    if (advance.origin != carried)
      continue;
    Value origin = init.get();
    init.set(makeZeroOffset(origin, loop));
    retypeAsOffset(carried, origin);
    retypeAsOffset(loop.getTiedLoopResult(carried), origin);
    advance.passOffset(next, carried);
  }
}

static void carryOffsets(scf::WhileOp loop) {
  for (auto [inBody, result, forwarded] : llvm::zip_equal(
           loop.getAfterArguments(), loop.getResults(), loop.getConditionOp().getArgsMutable())) {
    auto inCondition = dyn_cast<BlockArgument>(forwarded.get());
    if (!inCondition || inCondition.getOwner() != loop.getBeforeBody() || !isIndexTile(inCondition))
      continue;
    OpOperand &init = loop->getOpOperand(inCondition.getArgNumber());
    OpOperand &next = loop.getYieldOp()->getOpOperand(inCondition.getArgNumber());
    Advance advance = Advance::of(next.get(), loop.getAfter());
    if (advance.origin != inBody)
      continue;
    Value origin = init.get();
    init.set(makeZeroOffset(origin, loop));
    for (Value carried : {Value(inCondition), Value(inBody), Value(result)})
      retypeAsOffset(carried, origin);
    forwarded.set(inCondition);
    advance.passOffset(next, inBody);
  }
}

static void carryOffsets(scf::IfOp branch) {
  for (OpResult result : llvm::make_filter_range(branch.getResults(), isIndexTile)) {
    OpOperand &ifTrue = branch.thenYield()->getOpOperand(result.getResultNumber());
    OpOperand &ifFalse = branch.elseYield()->getOpOperand(result.getResultNumber());
    Advance taken = Advance::of(ifTrue.get(), branch.getThenRegion());
    Advance skipped = Advance::of(ifFalse.get(), branch.getElseRegion());
    if (taken.origin != skipped.origin)
      continue;
    Value zero = makeZeroOffset(taken.origin, branch);
    retypeAsOffset(result, taken.origin);
    taken.passOffset(ifTrue, zero);
    skipped.passOffset(ifFalse, zero);
  }
}

namespace {
struct CarryOffsets : impl::CarryOffsetsBase<CarryOffsets> {
  void runOnOperation() override {
    // Inner ops come first, so their results are plain advances by the time an outer loop looks.
    getOperation().walk([](Operation *op) {
      TypeSwitch<Operation *>(op).Case<scf::ForOp, scf::WhileOp, scf::IfOp>(
          [](auto flow) { carryOffsets(flow); });
    });
  }
};
} // namespace

} // namespace ridge
