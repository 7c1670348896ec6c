// The producer's side of warp specialisation. It is also where the fallback from TMA lies, so the
// consumers never learn how a stage was filled.

#include "dialect/ridge/CacheHints.h"
#include "lib/gpu/planning/LoopCarried.h"
#include "lib/gpu/planning/Rings.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/gpu/planning/TmaLoader.h"
#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::gpu {

int countProducerWarps(ArrayRef<FedLoop> loops) {
  // One warp could not start a gather's many copies in the time of a dot.
  auto isGathered = [](const AsyncLoad &asyncLoad) {
    return asyncLoad.box && asyncLoad.box->rowNumbers;
  };
  for (const FedLoop &fed : loops)
    for (const LoadGroup &group : fed.groups)
      if (group.usesCpAsync() || llvm::any_of(group.loads, isGathered))
        return kWarpsPerGroup;
  return 1;
}

/// The same loop and loads in a clone.
static FedLoop findInClone(FedLoop fed, const IRMapping &mapping) {
  for (LoadGroup &group : fed.groups) {
    for (AsyncLoad &asyncLoad : group.loads) {
      asyncLoad.load = mapping.lookup(asyncLoad.load.getResult()).getDefiningOp<LoadOp>();
      fed.loop = cast<scf::ForOp>(asyncLoad.load->getParentOp());
      if (asyncLoad.box)
        asyncLoad.box.emplace().match(asyncLoad.load);
    }
  }
  return fed;
}

static SmallVector<AsyncLoad, 2> getBoxed(const LoadGroup &group) {
  return llvm::filter_to_vector<2>(group.loads, LoadGroup::isBoxed);
}

/// Ends the loop's body with the copies of each group. `copyBoxes` makes those that TMA could.
static void fillStages(FedLoop fed, int numWarps,
                       function_ref<void(ImplicitLocOpBuilder &, size_t, Value)> copyBoxes) {
  ImplicitLocOpBuilder b(fed.loop.getLoc(), fed.loop.getBody()->getTerminator());
  for (auto [number, group] : llvm::enumerate(fed.groups)) {
    Value stage = RingWaitOp::create(b, group.empty, ValueRange(), /*startsOpen=*/true);
    if (group.usesTma())
      copyBoxes(b, number, stage);
    for (auto [load, memDesc, vector, box] : group.loads)
      if (!box)
        CacheHints::of(load).attachTo(AsyncCopyOp::create(
            b, load.getLoc(), load.getAddress(), cloneMemDesc(b, memDesc, stage),
            makeInteger(b, b.getI1Type(), 1), load.getMask(), vector));
    // Even a warp with nothing to copy arrives. Else it could fall two phases behind, and wait for
    // one that has passed.
    if (numWarps > 1)
      AsyncArriveOp::create(b, group.full, stage);
  }
}

/// Tests in each iteration whether TMA can make a group's copies.
static void fillWithGuardsInside(const FedLoop &fed, int numWarps) {
  fillStages(fed, numWarps, [&](ImplicitLocOpBuilder &b, size_t number, Value stage) {
    const LoadGroup &group = fed.groups[number];
    copyOrFallBack(b, getBoxed(group), group.full, stage, makeInteger(b, b.getI1Type(), 1));
  });
}

/// Tests once for the whole loop, and chooses between it and a clone that copies by threads.
static void fillWithGuardOutside(FedLoop fed, int numWarps) {
  ImplicitLocOpBuilder b(fed.loop.getLoc(), fed.loop);
  Value always = makeInteger(b, b.getI1Type(), 1), guard = always;
  SmallVector<TmaCopies, 2> copies;
  SmallVector<Value> initial;
  for (const LoadGroup &group : fed.groups) {
    AddressSlice addresses;
    for (AsyncLoad asyncLoad : getBoxed(group))
      addresses.add(fed.loop, asyncLoad.load.getAddress(), [](Operation *) { return true; });
    copies.emplace_back(fed.loop, getBoxed(group), addresses);
    guard = b.createOrFold<arith::AndIOp>(guard, copies.back().getGuard());
    initial.append(copies.back().getInitialState());
  }

  auto branch = scf::IfOp::create(b, fed.loop.getResultTypes(), guard, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  fed.loop->replaceAllUsesWith(branch);
  b.setInsertionPointToStart(branch.elseBlock());
  IRMapping mapping;
  scf::YieldOp::create(b, b.clone(*fed.loop, mapping)->getResults());
  FedLoop slow = findInClone(fed, mapping);
  fillStages(slow, numWarps, [&](ImplicitLocOpBuilder &at, size_t number, Value stage) {
    copyByThreads(at, getBoxed(slow.groups[number]), slow.groups[number].full, stage);
  });

  b.setInsertionPointToStart(branch.thenBlock());
  fed.loop->moveBefore(scf::YieldOp::create(b, fed.loop.getResults()));
  SmallVector<Value> added = carry(fed.loop, initial);
  ValueRange variables = added;
  fillStages(fed, numWarps, [&](ImplicitLocOpBuilder &at, size_t number, Value stage) {
    ValueRange state = variables.take_front(copies[number].getInitialState().size());
    variables = variables.drop_front(state.size());
    update(fed.loop, state, copies[number].copy(at, state, fed.groups[number].full, stage, always));
  });
}

void spreadOverFewerWarps(RoleOp role) {
  auto retype = [&](Value value) {
    if (!hasLayout(value.getType()))
      return;
    LinearLayout layout = getLayout(value);
    ArrayRef<Bits> columns = layout.threads().columns();
    BitMatrix kept(columns.take_front(layout.laneBits() + llvm::Log2_32(role.getNumWarps())));
    value.setType(withLayout(value.getType(), layout.withThreads(kept)));
  };
  role.walk([&](Operation *op) {
    llvm::for_each(op->getResults(), retype);
    for (Region &region : op->getRegions())
      if (!region.empty())
        llvm::for_each(region.getArguments(), retype);
    if (auto constant = dyn_cast<arith::ConstantOp>(op); constant && hasLayout(constant.getType()))
      constant.setValueAttr(cast<DenseElementsAttr>(constant.getValue())
                                .reshape(cast<ShapedType>(constant.getType())));
  });
}

void buildProducer(RoleOp producer, Block &kernel, const KernelSlice &slice,
                   ArrayRef<FedLoop> loops) {
  OpBuilder builder = OpBuilder::atBlockBegin(producer.getBody());
  IRMapping mapping;
  slice.clone(kernel, builder, mapping);
  // Backwards, because a later loop may start from an earlier one's results. Once those come from a
  // branch, its boxes could no longer be traced to their pointer arguments.
  for (const FedLoop &original : llvm::reverse(loops)) {
    FedLoop fed = findInClone(original, mapping);
    bool hasBoxes = false, areAffine = true;
    for (const LoadGroup &group : fed.groups) {
      for (const AsyncLoad &asyncLoad : getBoxed(group)) {
        hasBoxes = true;
        areAffine &= hasAffineCoordinates(fed.loop, *asyncLoad.box);
      }
    }
    if (hasBoxes && areAffine)
      fillWithGuardOutside(fed, producer.getNumWarps());
    else
      fillWithGuardsInside(fed, producer.getNumWarps());
  }
  eraseDeadOps(producer);
  spreadOverFewerWarps(producer);
}

} // namespace ridge::gpu
