#include "lib/gpu/planning/RunAhead.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::gpu {

bool RunAhead::add(scf::ForOp loop, ValueRange values,
                   function_ref<bool(Operation *)> mayRunEarly) {
  RunAhead grown = *this;
  SmallVector<Value> worklist(values);
  while (!worklist.empty()) {
    Value value = worklist.pop_back_val();
    if (value.getParentBlock() != loop.getBody() || value == loop.getInductionVar())
      continue;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      unsigned position = argument.getArgNumber() - loop.getNumInductionVars();
      if (grown.variables.insert(position))
        worklist.push_back(loop.getYieldedValues()[position]);
      continue;
    }
    Operation *op = value.getDefiningOp();
    if (!mayRunEarly(op))
      return false;
    if (!grown.members.insert(op).second)
      continue;
    llvm::append_range(worklist, op->getOperands());
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { worklist.push_back(use->get()); });
  }
  *this = std::move(grown);
  return true;
}

SmallVector<Value> RunAhead::getInitialState(scf::ForOp loop) const {
  return llvm::map_to_vector(variables,
                             [&](unsigned position) { return loop.getInitArgs()[position]; });
}

void RunAhead::setInitialState(scf::ForOp loop, ValueRange state) const {
  for (auto [position, value] : llvm::zip_equal(variables, state))
    loop.getInitArgsMutable()[position].set(value);
}

static void maskOff(LoadOp load, Value enabled) {
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  Type type = getMaskType(load.getAddress().getType());
  Value mask = isa<RankedTensorType>(type) ? SplatOp::create(builder, type, enabled) : enabled;
  if (load.getMask())
    mask = arith::AndIOp::create(builder, load.getMask(), mask);
  load.getMaskMutable().assign(mask);
}

RunAhead::Trip RunAhead::clone(scf::ForOp loop, Value counter, int distance, ValueRange state,
                               OpBuilder &early, OpBuilder &late) const {
  using arith::CmpIPredicate;
  Location loc = loop.getLoc();
  Value trips =
      arith::ConstantOp::create(early, loc, early.getIntegerAttr(counter.getType(), distance));
  Value advance = early.createOrFold<arith::MulIOp>(loc, loop.getStep(), trips);

  // The later counter itself may overflow, but the distance to the bound cannot.
  Trip trip;
  Value left = early.createOrFold<arith::SubIOp>(loc, loop.getUpperBound(), counter);
  trip.exists = arith::CmpIOp::create(early, loc, CmpIPredicate::ugt, left, advance);
  if (counter != loop.getInductionVar()) {
    CmpIPredicate less = loop.getUnsignedCmp() ? CmpIPredicate::ult : CmpIPredicate::slt;
    Value isEntered = arith::CmpIOp::create(early, loc, less, counter, loop.getUpperBound());
    trip.exists = arith::AndIOp::create(early, loc, isEntered, trip.exists);
  }

  trip.values.map(loop.getInductionVar(), early.createOrFold<arith::AddIOp>(loc, counter, advance));
  for (auto [position, value] : llvm::zip_equal(variables, state))
    trip.values.map(loop.getRegionIterArg(position), value);

  SmallVector<Operation *> ordered;
  for (Operation &op : *loop.getBody())
    if (contains(&op))
      ordered.push_back(&op);
  int64_t loadsLeft = llvm::count_if(ordered, llvm::IsaPred<LoadOp>);
  for (Operation *op : ordered) {
    if (auto load = dyn_cast<LoadOp>((loadsLeft > 0 ? early : late).clone(*op, trip.values))) {
      maskOff(load, trip.exists);
      --loadsLeft;
    }
  }
  for (unsigned position : variables)
    trip.nextState.push_back(trip.values.lookupOrDefault(loop.getYieldedValues()[position]));
  return trip;
}

} // namespace ridge::gpu
