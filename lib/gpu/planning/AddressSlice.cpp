#include "lib/gpu/planning/AddressSlice.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::gpu {

bool AddressSlice::add(scf::ForOp loop, ValueRange values,
                       function_ref<bool(Operation *)> mayRunEarly) {
  AddressSlice grown = *this;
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

SmallVector<Value> AddressSlice::getInitialState(scf::ForOp loop) const {
  return llvm::map_to_vector(variables,
                             [&](unsigned position) { return loop.getInitArgs()[position]; });
}

void AddressSlice::setInitialState(scf::ForOp loop, ValueRange state) const {
  for (auto [position, value] : llvm::zip_equal(variables, state))
    loop.getInitArgsMutable()[position].set(value);
}

Value isEntered(OpBuilder &builder, scf::ForOp loop) {
  auto less = loop.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt;
  return arith::CmpIOp::create(builder, loop.getLoc(), less, loop.getLowerBound(),
                               loop.getUpperBound());
}

void maskOff(LoadOp load, Value enabled) {
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  Type type = getMaskType(load.getAddress().getType());
  Value mask = isa<RankedTensorType>(type) ? SplatOp::create(builder, type, enabled) : enabled;
  if (load.getMask())
    mask = arith::AndIOp::create(builder, load.getMask(), mask);
  load.getMaskMutable().assign(mask);
}

AddressSlice::Iteration AddressSlice::clone(scf::ForOp loop, Value inductionVar, int distance,
                                            ValueRange state, OpBuilder &early,
                                            OpBuilder &late) const {
  using arith::CmpIPredicate;
  Location loc = loop.getLoc();
  Value iterations =
      arith::ConstantOp::create(early, loc, early.getIntegerAttr(inductionVar.getType(), distance));
  Value advance = early.createOrFold<arith::MulIOp>(loc, loop.getStep(), iterations);

  // The later value of the induction variable may overflow, but the distance to the bound cannot.
  Iteration iteration;
  Value left = early.createOrFold<arith::SubIOp>(loc, loop.getUpperBound(), inductionVar);
  iteration.exists = arith::CmpIOp::create(early, loc, CmpIPredicate::ugt, left, advance);
  if (inductionVar != loop.getInductionVar()) {
    CmpIPredicate less = loop.getUnsignedCmp() ? CmpIPredicate::ult : CmpIPredicate::slt;
    Value isInside = arith::CmpIOp::create(early, loc, less, inductionVar, loop.getUpperBound());
    iteration.exists = arith::AndIOp::create(early, loc, isInside, iteration.exists);
  }

  iteration.values.map(loop.getInductionVar(),
                       early.createOrFold<arith::AddIOp>(loc, inductionVar, advance));
  for (auto [position, value] : llvm::zip_equal(variables, state))
    iteration.values.map(loop.getRegionIterArg(position), value);

  SmallVector<Operation *> ordered;
  for (Operation &op : *loop.getBody())
    if (contains(&op))
      ordered.push_back(&op);
  int64_t loadsLeft = llvm::count_if(ordered, llvm::IsaPred<LoadOp>);
  for (Operation *op : ordered) {
    Operation *copy = (loadsLeft > 0 ? early : late).clone(*op, iteration.values);
    copy->walk([&](LoadOp load) { maskOff(load, iteration.exists); });
    loadsLeft -= isa<LoadOp>(op);
  }
  for (unsigned position : variables)
    iteration.nextState.push_back(
        iteration.values.lookupOrDefault(loop.getYieldedValues()[position]));
  return iteration;
}

} // namespace ridge::gpu
