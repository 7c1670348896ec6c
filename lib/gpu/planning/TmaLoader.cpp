#include "lib/gpu/planning/TmaLoader.h"

#include "lib/analysis/Induction.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/analysis/Ranges.h"
#include "lib/core/TensorMapRecipe.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::gpu {

using arith::CmpIPredicate;

static void buildFallback(OpBuilder &builder, AsyncLoad asyncLoad, Value stage,
                          const IRMapping &values) {
  auto &[load, memDesc, vector, box] = asyncLoad;
  if (box->rowNumbers)
    box->stride = values.lookupOrDefault(box->stride);
  Value view = box->buildPlainView(builder, values.lookupOrDefault(load.getAddress()));
  Value rows = box->buildRows(builder, values);
  FallbackLoadOp::create(builder, load.getLoc(), view, cloneMemDesc(builder, memDesc, stage),
                         vector, rows);
}

static Value negate(ImplicitLocOpBuilder &builder, Value condition) {
  return arith::XOrIOp::create(builder, condition, makeInteger(builder, condition.getType(), 1));
}

void copyByThreads(ImplicitLocOpBuilder b, ArrayRef<AsyncLoad> asyncLoads, Value mbarriers,
                   Value stage, const IRMapping &values) {
  for (const AsyncLoad &asyncLoad : asyncLoads)
    buildFallback(b, asyncLoad, stage, values);
  FallbackArriveOp::create(b, mbarriers, stage);
}

void copyOrFallBack(ImplicitLocOpBuilder b, ArrayRef<AsyncLoad> asyncLoads, Value mbarriers,
                    Value stage, Value enabled, const IRMapping &values) {
  TmaCopies copies(b, asyncLoads, values);
  copies.copy(b, /*state=*/{}, mbarriers, stage,
              b.createOrFold<arith::AndIOp>(copies.getGuard(), enabled), values);
  Value fallsBack = b.createOrFold<arith::AndIOp>(negate(b, copies.getGuard()), enabled);
  b.setInsertionPoint(scf::IfOp::create(b, fallsBack, /*withElseRegion=*/false).thenYield());
  copyByThreads(b, asyncLoads, mbarriers, stage, values);
}

void TmaCopies::obtainMaps(OpBuilder &builder) {
  for (auto &[load, memDesc, vector, box] : asyncLoads)
    box->obtainMap(builder, memDesc.getSharedLayout().getMatrix());
}

TmaCopies::TmaCopies(ImplicitLocOpBuilder b, ArrayRef<AsyncLoad> loads, const IRMapping &values)
    : asyncLoads(loads), guard(makeInteger(b, b.getI1Type(), 1)) {
  obtainMaps(b);
  for (const AsyncLoad &asyncLoad : asyncLoads) {
    TmaBox::Position place = asyncLoad.box->locate(b, values);
    guard = b.createOrFold<arith::AndIOp>(place.isValid, guard);
    for (Value coordinate : place.coordinates)
      coordinates.push_back({b.createOrFold<arith::TruncIOp>(b.getI32Type(), coordinate)});
  }
}

/// If the coordinates are affine in the induction variable, the first two iterations give their
/// steps, and it is enough to test the range in the first iteration and the last.
TmaCopies::TmaCopies(scf::ForOp loop, ArrayRef<AsyncLoad> loads, const AddressSlice &addresses)
    : asyncLoads(loads) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  obtainMaps(b);
  if (!llvm::all_of(asyncLoads, [&](const AsyncLoad &asyncLoad) {
        return hasAffineCoordinates(loop, *asyncLoad.box);
      }))
    return;
  guard = makeInteger(b, b.getI1Type(), 1);
  auto require = [&](Value condition) { guard = b.createOrFold<arith::AndIOp>(condition, guard); };
  auto narrow = [&](Value wide) { return b.createOrFold<arith::TruncIOp>(b.getI32Type(), wide); };

  Value begin = loop.getLowerBound();
  Type type = begin.getType();
  Value span = b.createOrFold<arith::SubIOp>(loop.getUpperBound(), begin);
  span = b.createOrFold<arith::SubIOp>(span, makeInteger(b, type, 1));
  require(b.createOrFold<arith::CmpIOp>(CmpIPredicate::ult, span, makeInteger(b, type, INT32_MAX)));
  Value lastIteration = extendTo64(b, b.createOrFold<arith::DivUIOp>(span, loop.getStep()));

  AddressSlice::Iteration first =
      addresses.clone(loop, begin, 0, addresses.getInitialState(loop), b, b);
  AddressSlice::Iteration second = addresses.clone(loop, begin, 1, first.nextState, b, b);
  auto extend = [&](Value value, bool isSigned) -> Value {
    return isSigned ? extendTo64(b, value) : b.createOrFold<arith::ExtUIOp>(b.getI64Type(), value);
  };
  auto getInLastIteration = [&](Value affine, bool isSigned) {
    Value start = extend(first.values.lookupOrDefault(affine), isSigned);
    Value after = extend(second.values.lookupOrDefault(affine), isSigned);
    Value way =
        b.createOrFold<arith::MulIOp>(b.createOrFold<arith::SubIOp>(after, start), lastIteration);
    return b.createOrFold<arith::AddIOp>(start, way);
  };
  InductionAnalysis induction(loop);
  for (const AsyncLoad &asyncLoad : asyncLoads) {
    const TmaBox &box = *asyncLoad.box;
    TmaBox::Position here = box.locate(b, first.values), next = box.locate(b, second.values);
    require(here.isValid);
    require(next.isValid);
    std::array axes = {&box.columns, &box.rows};
    for (auto [axis, start, after] : llvm::enumerate(here.coordinates, next.coordinates)) {
      coordinates.push_back({narrow(start)});
      if (axis < axes.size() && induction.classifyAll(axes[axis]->terms) == Evolution::Invariant)
        continue;
      Value step = b.createOrFold<arith::SubIOp>(after, start);
      Value way = b.createOrFold<arith::MulIOp>(step, lastIteration);
      require(box.isInRange(b, axis, b.createOrFold<arith::AddIOp>(start, way)));
      coordinates.back().step = narrow(step);
      if (axis < axes.size() && axes[axis]->terms.size() > 1)
        for (Value term : axes[axis]->terms)
          require(box.isInRange(b, axis, getInLastIteration(term, /*isSigned=*/true)));
    }
    // This adds the 32-bit values behind the base to those that must not wrap.
    induction.classify(box.base);
  }

  for (auto [value, isSigned] : induction.getWidened()) {
    if ((isSigned && value == loop.getInductionVar()) || getRange(value).isAllNonNegative())
      continue;
    Value last = getInLastIteration(value, isSigned);
    require(b.createOrFold<arith::CmpIOp>(CmpIPredicate::eq, extend(narrow(last), isSigned), last));
  }
}

SmallVector<Value> TmaCopies::getInitialState() const {
  SmallVector<Value> state;
  for (auto [first, step] : coordinates)
    if (step)
      state.push_back(first);
  return state;
}

SmallVector<Value> TmaCopies::copy(OpBuilder &builder, ValueRange state, Value mbarriers,
                                   Value stage, Value enabled, const IRMapping &values) const {
  SmallVector<Value> memDescs, place, next;
  SmallVector<Attribute> maps;
  for (auto [first, step] : coordinates) {
    place.push_back(step ? state[next.size()] : first);
    if (step)
      next.push_back(builder.createOrFold<arith::AddIOp>(step.getLoc(), place.back(), step));
  }
  SmallVector<Value> ofBoxes;
  ArrayRef<Value> rest = place;
  for (auto [load, memDesc, vector, box] : asyncLoads) {
    TensorMapAttr map = box->getMap(memDesc.getSharedLayout().getMatrix());
    Value target = cloneMemDesc(builder, memDesc, stage);
    ArrayRef<Value> own = rest.take_front(kTensorMapRank);
    rest = rest.drop_front(own.size());
    if (Value rows = box->buildRows(builder, values)) {
      TmaGatherOp::create(builder, load.getLoc(), map, own.front(), rows, target, mbarriers, stage,
                          enabled);
      continue;
    }
    maps.push_back(map);
    memDescs.push_back(target);
    llvm::append_range(ofBoxes, own);
  }
  LoadOp load = asyncLoads.front().load;
  TmaLoadOp::create(builder, load.getLoc(), builder.getArrayAttr(maps), ofBoxes, memDescs,
                    mbarriers, stage, enabled);
  return next;
}

TmaLoader::TmaLoader(scf::ForOp loop, ArrayRef<AsyncLoad> asyncLoads, const AddressSlice &addresses)
    : TmaCopies(loop, asyncLoads, addresses), loc(loop.getLoc()) {
  if (guard)
    wrapInOuterLoop(loop, addresses);
}

TmaLoader::TmaLoader(AsyncLoad asyncLoad)
    : TmaCopies({asyncLoad.load.getLoc(), asyncLoad.load}, asyncLoad),
      loc(asyncLoad.load.getLoc()) {}

/// The outer loop advances the loop-carried addresses with its own copy of their computation.
/// Taking them from the inner loop's results would keep that computation alive in the inner loop,
/// which otherwise needs only TMA's coordinates.
void TmaLoader::wrapInOuterLoop(scf::ForOp loop, const AddressSlice &addresses) {
  ImplicitLocOpBuilder b(loc, loop);
  Value begin = loop.getLowerBound(), end = loop.getUpperBound();
  Value length =
      arith::SelectOp::create(b, guard, b.createOrFold<arith::SubIOp>(end, begin), loop.getStep());
  SmallVector<Value> initial = loop.getInitArgs();
  initial.append(addresses.getInitialState(loop));
  auto outerLoop = scf::ForOp::create(b, begin, end, length, initial, /*bodyBuilder=*/nullptr,
                                      loop.getUnsignedCmp());
  // The builder adds a terminator only to a loop without loop-carried values. Remove it if it did.
  outerLoop.getBody()->clear();
  size_t count = loop.getNumResults();
  loop->replaceAllUsesWith(outerLoop.getResults().take_front(count));

  b.setInsertionPointToStart(outerLoop.getBody());
  Value first = outerLoop.getInductionVar();
  ValueRange variables = outerLoop.getRegionIterArgs(), state = variables.drop_front(count);
  AddressSlice::Iteration iteration = addresses.clone(loop, first, 0, state, b, b);
  Value justAfter = arith::AddIOp::create(b, first, makeInteger(b, first.getType(), 1));
  loop.setLowerBound(first);
  loop.setUpperBound(arith::SelectOp::create(b, guard, end, justAfter));
  loop.getInitArgsMutable().assign(variables.take_front(count));
  addresses.setInitialState(loop, state);

  SmallVector<Value> next = loop.getResults();
  next.append(iteration.nextState);
  loop->moveBefore(scf::YieldOp::create(b, next));
  firstIteration = std::move(iteration.values);
}

/// Whether plain stores to these tensors, by this program or by one that it synchronises with, may
/// come before the copies. TMA then needs a proxy fence for global memory.
static bool mayFollowStores(func::FuncOp kernel, ArrayRef<AsyncLoad> asyncLoads) {
  llvm::SmallBitVector written = getWrittenParameters(kernel);
  kernel.walk([&](FallbackStoreOp store) { written |= getOrigins(store.getAddress()); });
  auto isWritten = [&](const AsyncLoad &asyncLoad) {
    return written.anyCommon(getOrigins(asyncLoad.box->pointer));
  };
  auto synchronises = [](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    bool does =
        load ? load.getIsVolatile() : isa<BarrierOp, AtomicRMWOp, AtomicCASOp, InlineAsmOp>(op);
    return does ? WalkResult::interrupt() : WalkResult::advance();
  };
  return llvm::any_of(asyncLoads, isWritten) || kernel.walk(synchronises).wasInterrupted();
}

SmallVector<Value> TmaLoader::copy(OpBuilder &builder, ValueRange state, Value stage, Value enabled,
                                   const IRMapping &values) const {
  if (guard)
    return TmaCopies::copy(builder, state, mbarriers, stage, enabled, values);
  copyOrFallBack({loc, builder}, asyncLoads, mbarriers, stage, enabled, values);
  return {};
}

void TmaLoader::begin(OpBuilder &builder, int numStages) {
  ImplicitLocOpBuilder b(loc, builder);
  if (guard) {
    Value firstStage = makeInteger(b, b.getI32Type(), 0);
    OpBuilder within =
        scf::IfOp::create(b, negate(b, guard), /*withElseRegion=*/false).getThenBodyBuilder();
    for (AsyncLoad &asyncLoad : asyncLoads)
      buildFallback(within, asyncLoad, firstStage, firstIteration);
  }
  mbarriers =
      LocalAllocOp::create(b, numStages, kMbarrierBytes, kMbarrierBytes, /*offset=*/nullptr);
  MbarrierInitOp::create(
      b, mbarriers,
      mayFollowStores(mbarriers.getDefiningOp()->getParentOfType<func::FuncOp>(), asyncLoads));
}

void TmaLoader::end(OpBuilder &builder) const { MbarrierInvalOp::create(builder, loc, mbarriers); }

Value TmaLoader::getInitialParity(OpBuilder &builder) const {
  ImplicitLocOpBuilder b(loc, builder);
  return guard ? arith::ExtUIOp::create(b, b.getI32Type(), negate(b, guard))
               : makeInteger(b, b.getI32Type(), 0);
}

void TmaLoader::wait(OpBuilder &builder, Value stage, Value parity) const {
  MbarrierWaitOp::create(builder, loc, mbarriers, stage, parity);
}

} // namespace ridge::gpu
