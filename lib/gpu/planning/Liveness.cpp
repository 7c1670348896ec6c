#include "lib/gpu/planning/Liveness.h"

#include "dialect/gpu/Ops.h"
#include "lib/analysis/Rearrangement.h"

using namespace mlir;

namespace ridge::gpu {

/// Scalars, addresses and temporaries, as ptxas has them in small kernels.
static constexpr int kBaseRegisters = 16;
/// For each asynchronous load: a pointer, a bound, and addresses in shared memory for writing and
/// reading.
static constexpr int kRegistersPerAsyncLoad = 10;

void Timeline::number(Operation *op) {
  int first = count++;
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      number(&inner);
  spans[op] = {first, count - 1};
}

Timeline::Interval Timeline::of(Value value, function_ref<bool(Operation *)> isAlias) const {
  Operation *definition = value.getDefiningOp();
  int first = definition ? of(definition).last : of(&value.getParentBlock()->front()).first - 1;
  Interval life{first, first};
  Operation *scope = value.getParentBlock()->getParentOp();
  for (Operation *user : value.getUsers()) {
    int last = isAlias(user) ? of(user->getResult(0), isAlias).last : of(user).first;
    for (Operation *outer = user->getParentOp(); outer != scope; outer = outer->getParentOp())
      if (isa<LoopLikeOpInterface>(outer))
        last = std::max(last, of(outer).last);
    life.last = std::max(life.last, last);
  }
  return life;
}

/// Whether the result only names registers that the operand has.
static bool isRenaming(Operation *op) { return isRearrangement(op) || isa<SliceOp, AssumeOp>(op); }

int estimateRegisters(Operation *kernel, Operation *within) {
  Timeline timeline(kernel);
  // The change, in bits, from the gap before each op to the gap after it.
  std::vector<int64_t> changes(timeline.size() + 1);
  // Tiles made from ranges and scalars alone are computed where they are needed.
  DenseSet<Value> data;
  auto count = [&](Value value) {
    if (!isa<RankedTensorType>(value.getType()))
      return;
    data.insert(value);
    if (value.getDefiningOp() && isRenaming(value.getDefiningOp()))
      return;
    Type element = getElementTypeOrSelf(value);
    int64_t bits = getLayout(value).numRegisters() *
                   (element.isInteger(1) ? 1 : getElementBytes(element) * CHAR_BIT);
    Timeline::Interval life = timeline.of(value, isRenaming);
    // `wgmma` reads its lhs until its wait.
    for (Operation *user : value.getUsers())
      if (auto dot = dyn_cast<AsyncDotOp>(user); dot && dot.getLhs() == value)
        life.last = std::max(life.last, timeline.of(dot, isRenaming).last);
    changes[life.first] += bits;
    changes[life.last] -= bits;
  };

  int overhead = 0;
  kernel->walk<WalkOrder::PreOrder>([&](Operation *op) {
    for (Region &region : op->getRegions())
      if (!region.empty())
        llvm::for_each(region.getArguments(), count);
    if (!isMemoryEffectFree(op) || op->getNumRegions() > 0 ||
        llvm::any_of(op->getOperands(), [&](Value value) { return data.contains(value); }))
      llvm::for_each(op->getResults(), count);
    if (auto wait = dyn_cast<AsyncWaitOp>(op))
      overhead = std::max<int>(overhead, wait.getBuffers().size() * kRegistersPerAsyncLoad);
  });
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  auto [first, last] = timeline.of(within ? within : kernel);
  int64_t peak = *std::max_element(&changes[first], &changes[last + 1]);
  return kBaseRegisters + overhead + peak / (layout::kWordBytes * CHAR_BIT);
}

} // namespace ridge::gpu
