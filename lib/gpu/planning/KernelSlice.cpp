#include "lib/gpu/planning/KernelSlice.h"

#include "dialect/gpu/Ops.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::gpu {

static Operation *getOwner(Value value) {
  Operation *op = value.getDefiningOp();
  return op ? op : value.getParentBlock()->getParentOp();
}

/// What must be known to run `op`, apart from the values that pass through its regions.
static SmallVector<Value> getInputs(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  if (auto loop = dyn_cast<scf::WhileOp>(op))
    return {loop.getConditionOp().getCondition()};
  SmallVector<Value> inputs = op->getOperands();
  if (!isa<scf::IfOp>(op))
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { inputs.push_back(use->get()); });
  return inputs;
}

/// The values that control flow passes to `value`, and those that can only be kept along with it.
static SmallVector<Value> getTiedValues(Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  unsigned number = argument ? argument.getArgNumber() : cast<OpResult>(value).getResultNumber();
  return TypeSwitch<Operation *, SmallVector<Value>>(getOwner(value))
      .Case([&](scf::ForOp loop) -> SmallVector<Value> {
        if (value == loop.getInductionVar())
          return {};
        number -= argument ? loop.getNumInductionVars() : 0;
        return {loop.getInitArgs()[number], loop.getYieldedValues()[number],
                loop.getRegionIterArg(number), loop.getResult(number)};
      })
      .Case([&](scf::WhileOp loop) -> SmallVector<Value> {
        if (value.getParentBlock() == loop.getBeforeBody())
          return {loop.getInits()[number], loop.getYieldOp().getOperand(number)};
        return {loop.getConditionOp().getArgs()[number], loop.getAfterArguments()[number],
                loop.getResult(number)};
      })
      .Case([&](scf::IfOp branch) -> SmallVector<Value> {
        return {branch.thenYield().getOperand(number), branch.elseYield().getOperand(number)};
      })
      .Default(SmallVector<Value>());
}

bool KernelSlice::add(ArrayRef<Operation *> added, function_ref<bool(Operation *)> mayRepeat) {
  KernelSlice grown = *this;
  SmallVector<Value> worklist;
  auto addWithParents = [&](Operation *op) {
    for (; !isa<func::FuncOp, RoleOp>(op) && grown.ops.insert(op).second; op = op->getParentOp())
      worklist.append(getInputs(op));
  };
  for (Operation *root : added) {
    auto load = dyn_cast<LoadOp>(root);
    if (!load) {
      addWithParents(root);
      continue;
    }
    if (needs(load))
      return false;
    grown.roots.insert(load);
    grown.ops.insert(load);
    worklist.push_back(load.getAddress());
    if (load.getMask())
      worklist.push_back(load.getMask());
    addWithParents(load->getParentOp());
  }
  while (!worklist.empty()) {
    Value value = worklist.pop_back_val();
    if (!grown.values.insert(value).second)
      continue;
    Operation *op = getOwner(value);
    if (grown.roots.contains(op) ||
        (!isa<func::FuncOp, scf::ForOp, scf::WhileOp, scf::IfOp>(op) && !mayRepeat(op)))
      return false;
    addWithParents(op);
    worklist.append(getTiedValues(value));
  }
  *this = std::move(grown);
  return true;
}

SmallVector<Value> KernelSlice::select(ValueRange sources, ValueRange targets,
                                       const IRMapping &mapping) const {
  SmallVector<Value> clones;
  for (auto [source, target] : llvm::zip_equal(sources, targets))
    if (needs(target))
      clones.push_back(mapping.lookupOrDefault(source));
  return clones;
}

void KernelSlice::bind(ValueRange originals, ValueRange clones, IRMapping &mapping) const {
  mapping.map(llvm::filter_to_vector(originals, [&](Value value) { return needs(value); }), clones);
}

Operation *KernelSlice::clone(scf::ForOp loop, OpBuilder &builder, IRMapping &mapping) const {
  auto buildBody = [&](OpBuilder &within, Location, Value inductionVar, ValueRange variables) {
    mapping.map(loop.getInductionVar(), inductionVar);
    bind(loop.getRegionIterArgs(), variables, mapping);
    clone(*loop.getBody(), within, mapping);
    scf::YieldOp::create(within, loop.getBody()->getTerminator()->getLoc(),
                         select(loop.getYieldedValues(), loop.getResults(), mapping));
  };
  return scf::ForOp::create(
      builder, loop.getLoc(), mapping.lookupOrDefault(loop.getLowerBound()),
      mapping.lookupOrDefault(loop.getUpperBound()), mapping.lookupOrDefault(loop.getStep()),
      select(loop.getInitArgs(), loop.getResults(), mapping), buildBody, loop.getUnsignedCmp());
}

Operation *KernelSlice::clone(scf::WhileOp loop, OpBuilder &builder, IRMapping &mapping) const {
  scf::ConditionOp test = loop.getConditionOp();
  auto buildTest = [&](OpBuilder &within, Location, ValueRange variables) {
    bind(loop.getBeforeArguments(), variables, mapping);
    clone(*loop.getBeforeBody(), within, mapping);
    scf::ConditionOp::create(within, test.getLoc(), mapping.lookupOrDefault(test.getCondition()),
                             select(test.getArgs(), loop.getResults(), mapping));
  };
  auto buildBody = [&](OpBuilder &within, Location, ValueRange variables) {
    bind(loop.getAfterArguments(), variables, mapping);
    clone(*loop.getAfterBody(), within, mapping);
    scf::YieldOp::create(
        within, loop.getYieldOp().getLoc(),
        select(loop.getYieldOp().getOperands(), loop.getBeforeArguments(), mapping));
  };
  SmallVector<Value> results = select(loop.getResults(), loop.getResults(), {});
  return scf::WhileOp::create(builder, loop.getLoc(), ValueRange(results).getTypes(),
                              select(loop.getInits(), loop.getBeforeArguments(), mapping),
                              buildTest, buildBody);
}

Operation *KernelSlice::clone(scf::IfOp branch, OpBuilder &builder, IRMapping &mapping) const {
  SmallVector<Value> results = select(branch.getResults(), branch.getResults(), {});
  auto copy = scf::IfOp::create(builder, branch.getLoc(), ValueRange(results).getTypes(),
                                mapping.lookupOrDefault(branch.getCondition()),
                                /*addThenBlock=*/true, /*addElseBlock=*/branch.elseBlock());
  for (auto [source, target] : llvm::zip_equal(branch->getRegions(), copy->getRegions())) {
    if (source.empty())
      continue;
    OpBuilder within = OpBuilder::atBlockBegin(&target.front());
    clone(source.front(), within, mapping);
    Operation *yield = source.front().getTerminator();
    scf::YieldOp::create(within, yield->getLoc(),
                         select(yield->getOperands(), branch.getResults(), mapping));
  }
  return copy;
}

void KernelSlice::clone(Block &block, OpBuilder &builder, IRMapping &mapping) const {
  for (Operation &op : block) {
    if (!ops.contains(&op))
      continue;
    TypeSwitch<Operation *>(&op)
        .Case<scf::ForOp, scf::WhileOp, scf::IfOp>([&](auto flow) {
          bind(flow.getResults(), clone(flow, builder, mapping)->getResults(), mapping);
        })
        .Default([&](Operation *) {
          Operation *copy = builder.clone(op, mapping);
          if (roots.contains(&op))
            cast<LoadOp>(copy).getOtherMutable().clear();
        });
  }
}

} // namespace ridge::gpu
