#include "lib/analysis/ProgramDependence.h"

#include "dialect/ridge/Ops.h"

using namespace mlir;

namespace ridge {

/// The values that `use` flows into. The end of a loop decides only how many values there are.
static SmallVector<Value> getSuccessors(OpOperand &use) {
  Operation *user = use.getOwner();
  auto loop = dyn_cast<scf::ForOp>(isa<scf::YieldOp>(user) ? user->getParentOp() : user);
  if (!loop) {
    Operation *op = user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp() : user;
    SmallVector<Value> all = op->getResults();
    for (Region &region : op->getRegions())
      llvm::append_range(all, region.getArguments());
    return all;
  }
  if (&use == &loop.getUpperBoundMutable())
    return {};
  if (BlockArgument variable = user == loop ? loop.getTiedLoopRegionIterArg(&use)
                                            : loop.getRegionIterArg(use.getOperandNumber()))
    return {variable, loop.getTiedLoopResult(variable)};
  return {loop.getInductionVar()};
}

SetVector<Value> findVaryingAlong(Operation *kernel, unsigned axis) {
  SetVector<Value> varying;
  kernel->walk([&](ProgramIdOp id) {
    if (id.getAxis() == axis)
      varying.insert(id);
  });
  for (size_t next = 0; next < varying.size(); ++next)
    for (OpOperand &use : varying[next].getUses())
      varying.insert_range(getSuccessors(use));
  return varying;
}

} // namespace ridge
