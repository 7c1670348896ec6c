// Software pipelining. AsyncLoads.h chooses the loads, and this pass gives each a *multi-buffer*:
// an allocation in shared memory with several *stages*, which the iterations use in rotation. The
// prologue starts the copies of the first `distance` iterations. Each iteration then computes on
// one stage, and starts the copies for the iteration `distance` later into a stage that is free.
// Those copies are masked off past the end, so the loop needs no epilogue but a wait.

#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AllocateShared.h"
#include "lib/gpu/planning/IndexCopies.h"
#include "lib/gpu/planning/LoopCarried.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/gpu/planning/TmaLoader.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_PIPELINELOOPS
#include "lib/gpu/Passes.h.inc"

namespace {

bool loadsIndices(scf::ForOp loop, const AddressSlice &addresses) {
  return llvm::any_of(loop.getOps<LoadOp>(), [&](LoadOp load) { return addresses.contains(load); });
}

/// Pipelines one loop. Multi-buffers with the same number of stages share one stage index.
class Pipeliner {
public:
  Pipeliner(scf::ForOp loop, PipelinedLoads found, int stages, const CompileOptions &options)
      : loop(loop), loc(loop.getLoc()), asyncLoads(std::move(found.asyncLoads)),
        addresses(std::move(found.addresses)), distance(std::max(stages - 1, 0)), options(options) {
  }

  void run() {
    SmallVector<DotWaitOp> deferred;
    if (mayDeferWaits())
      deferred = findDeferrableWaits(loop, [&](Value buffer) {
        return isMultiBuffer(buffer) || loop.isDefinedOutsideOfLoop(buffer);
      });
    // A `wgmma` that stays in flight over the back edge is still reading the stage of the previous
    // iteration. If none does, that stage can be refilled at the start of the iteration, which
    // saves a barrier.
    bool hasAsyncDot = !loop.getBody()->getOps<AsyncDotOp>().empty();
    numStages = std::max(distance + hasAsyncDot, 1);
    refillsFirst = distance == 0 || (hasAsyncDot && deferred.empty());
    if (hasAsyncDot && refillsFirst && distance > 0)
      findShortMultiBuffers();
    auto boxed = llvm::filter_to_vector<2>(
        asyncLoads, [](const AsyncLoad &asyncLoad) { return asyncLoad.box; });
    if (!boxed.empty())
      tma.emplace(loop, boxed, addresses);
    makeMultiBuffers();
    rewriteBody(addVariables(buildPrologue()));
    drain(deferred);
    if (!waits.empty())
      copyIndicesAhead(loop, indices, distance, waits, options);
  }

private:
  /// The loop-carried values of the next iteration to be copied: those that `addresses` needs, and
  /// TMA's coordinates.
  struct State {
    SmallVector<Value> ofAddresses, ofTma;
  };

  Value getIndex(OpBuilder &builder, int value) const {
    return arith::ConstantIntOp::create(builder, loc, value, 32);
  }

  bool isMultiBuffer(Value buffer) const {
    return llvm::any_of(
        asyncLoads, [&](AsyncLoad asyncLoad) { return asyncLoad.memDesc.getBuffer() == buffer; });
  }

  /// A loop that has a producer gives its stages back where its waits are now.
  bool mayDeferWaits() {
    return distance > 0 && options.isEnabled("prefetch") && loop.getOps<RingWaitOp>().empty();
  }

  AsyncDotOp getFirstAsyncDot() { return *loop.getBody()->getOps<AsyncDotOp>().begin(); }

  /// Finds the multi-buffers that need no extra stage for `wgmma`. Those hold operands that the
  /// threads read, convert and store again before the first `wgmma`. That needs a barrier anyway,
  /// after which their stage is free.
  void findShortMultiBuffers() {
    Operation *lastWrite = nullptr;
    for (LocalStoreOp write : loop.getBody()->getOps<LocalStoreOp>())
      if (write->isBeforeInBlock(getFirstAsyncDot()))
        lastWrite = write;
    auto isEarlyRead = [&](Operation *op) {
      return isa<LocalLoadOp>(op) && op->getBlock() == loop.getBody() &&
             op->isBeforeInBlock(lastWrite);
    };
    auto isReadEarly = [&](Operation *user) {
      return isa<MemDescOp>(user) && llvm::all_of(user->getUsers(), isEarlyRead);
    };
    for (AsyncLoad asyncLoad : asyncLoads)
      if (lastWrite && !asyncLoad.box &&
          llvm::all_of(asyncLoad.memDesc.getBuffer().getUsers(), isReadEarly))
        shortMultiBuffers.insert(asyncLoad.memDesc.getBuffer());
  }

  void makeMultiBuffers() {
    for (AsyncLoad asyncLoad : asyncLoads) {
      LocalAllocOp multiBuffer = asyncLoad.memDesc.getAlloc();
      multiBuffer.setStages(shortMultiBuffers.contains(multiBuffer) ? distance : numStages);
      multiBuffer->moveBefore(loop);
      if (!asyncLoad.box)
        multiBuffers.push_back(multiBuffer);
    }
  }

  /// Indices are copied so even if TMA copies all the tiles.
  bool usesCpAsync() {
    return !multiBuffers.empty() || (distance > 0 && loadsIndices(loop, addresses));
  }

  /// Starts the copies for one iteration, and returns the state for the next.
  State startCopies(OpBuilder &builder, const AddressSlice::Iteration &iteration,
                    const State &state, Value stage, Value shortStage, bool isFirst) {
    State next{iteration.nextState};
    // With a guard ahead of it, the inner loop always has a first iteration, and has more only if
    // the guard holds.
    if (tma)
      next.ofTma = tma->copy(builder, state.ofTma, stage,
                             isFirst && tma->getGuard() ? tma->getGuard() : iteration.exists,
                             iteration.values);
    for (AsyncLoad asyncLoad : asyncLoads)
      if (!asyncLoad.box)
        startCopy(builder, asyncLoad, iteration,
                  shortMultiBuffers.contains(asyncLoad.memDesc.getBuffer()) ? shortStage : stage);
    if (usesCpAsync())
      AsyncCommitOp::create(builder, loc);
    return next;
  }

  void waitForCopies(OpBuilder &builder, int pending) {
    if (usesCpAsync())
      waits.push_back(AsyncWaitOp::create(builder, loc, pending, multiBuffers));
  }

  /// The prologue: starts the copies of the first iterations, and returns the state after them.
  State buildPrologue() {
    OpBuilder builder(loop);
    State state{addresses.getInitialState(loop)};
    if (tma) {
      tma->begin(builder, numStages);
      state.ofTma = tma->getInitialState();
    }
    for (int ahead = 0; ahead < distance; ++ahead) {
      AddressSlice::Iteration iteration =
          addresses.clone(loop, loop.getLowerBound(), ahead, state.ofAddresses, builder, builder);
      Value stage = getIndex(builder, ahead);
      state = startCopies(builder, iteration, state, stage, stage, /*isFirst=*/ahead == 0);
    }
    waitForCopies(builder, distance - 1);
    return state;
  }

  /// The ops of the body that read a multi-buffer, or contain an op that does, in order.
  SmallVector<Operation *> findReaders() {
    SetVector<Operation *> readers;
    loop.getBody()->walk([&](Operation *op) {
      auto read = dyn_cast<LocalLoadOp>(op);
      auto wait = dyn_cast<DotWaitOp>(op);
      if ((read && isMultiBuffer(getMemDesc(read.getMemDesc()).getBuffer())) ||
          (wait &&
           llvm::any_of(wait.getBuffers(), [&](Value buffer) { return isMultiBuffer(buffer); })))
        readers.insert(loop.getBody()->findAncestorOpInBlock(*op));
    });
    return llvm::to_vector(readers);
  }

  /// Where the iteration has finished reading its stage, so that the next copies can start. Dots
  /// whose operands are already in registers go first, to hide the latency of the last read.
  Operation *findRefillPoint(ArrayRef<Operation *> readers) {
    if (!shortMultiBuffers.empty())
      return getFirstAsyncDot()->getNextNode();
    if (readers.empty() || refillsFirst)
      return &loop.getBody()->front();
    Operation *point = readers.back()->getNextNode(), *afterWidening = point;
    while (afterWidening->hasTrait<OpTrait::Elementwise>() ||
           isa<SplatOp, arith::ConstantOp>(afterWidening))
      afterWidening = afterWidening->getNextNode();
    if (isa<MmaOp>(afterWidening))
      point = afterWidening;
    while (isa<MmaOp, DotOp, SliceOp>(point) && isa<MmaOp, DotOp, SliceOp>(point->getNextNode()))
      point = point->getNextNode();
    return point;
  }

  /// Whether `op` is an `mma` after which the body has only scalars to update, and branches such as
  /// that to a flattened loop's epilogue.
  static bool isFinalMma(Operation *op) {
    auto rest = llvm::make_range(std::next(op->getIterator()), op->getBlock()->end());
    return isa<MmaOp>(op) && llvm::all_of(rest, [](Operation &later) {
             return isa<scf::IfOp>(later) || (isMemoryEffectFree(&later) &&
                                              llvm::none_of(later.getResultTypes(), hasLayout));
           });
  }

  /// The variables that the pipeline adds to the loop.
  struct Variables {
    State state;
    /// The stage that this iteration reads, and the one that the previous iteration has freed.
    Value stage, freeStage;
    /// The stage of this iteration in the short multi-buffers, if there are any.
    Value shortStage;
    /// With TMA, the parity of the mbarriers' phase. It flips each time that the stage index wraps.
    Value parity;
  };

  Variables addVariables(const State &initial) {
    OpBuilder before(loop);
    SmallVector<Value> values = initial.ofAddresses;
    values.append(initial.ofTma);
    values.append({getIndex(before, 0), getIndex(before, distance % numStages)});
    if (!shortMultiBuffers.empty())
      values.push_back(getIndex(before, 0));
    if (tma)
      values.push_back(tma->getInitialParity(before));
    SmallVector<Value> added = carry(loop, values);
    Variables variables;
    variables.parity = tma ? added.pop_back_val() : Value();
    variables.shortStage = shortMultiBuffers.empty() ? Value() : added.pop_back_val();
    variables.freeStage = added.pop_back_val();
    variables.stage = added.pop_back_val();
    variables.state.ofAddresses.assign(ArrayRef(added).drop_back(initial.ofTma.size()));
    variables.state.ofTma.assign(ArrayRef(added).take_back(initial.ofTma.size()));
    return variables;
  }

  void rewriteBody(const Variables &variables) {
    const auto &[state, stage, freeStage, shortStage, parity] = variables;
    loop.walk([&](MemDescOp memDesc) {
      if (isMultiBuffer(memDesc.getBuffer()))
        memDesc.getStageMutable().assign(
            shortMultiBuffers.contains(memDesc.getBuffer()) ? shortStage : stage);
    });

    Operation *point = findRefillPoint(findReaders());
    // The last iteration would prefetch from a stage that TMA, unlike `cp.async`, never fills.
    bool prefetches = !tma && isFinalMma(point) && options.isEnabled("prefetch");
    OpBuilder early(&loop.getBody()->front()), late(point);
    AddressSlice::Iteration iteration =
        addresses.clone(loop, loop.getInductionVar(), distance, state.ofAddresses, early, late);
    for (LoadOp load : loop.getOps<LoadOp>())
      if (addresses.contains(load))
        indices.push_back(iteration.values.lookup(load.getResult()).getDefiningOp<LoadOp>());
    State next =
        startCopies(late, iteration, state, numStages == distance ? stage : freeStage, shortStage,
                    /*isFirst=*/distance == 0);
    update(loop, state.ofAddresses, next.ofAddresses);
    update(loop, state.ofTma, next.ofTma);

    if (!prefetches)
      late.setInsertionPoint(loop.getBody()->getTerminator());
    waitForCopies(late, distance - 1);
    auto [nextStage, wraps] = getStageAfter(late, loc, stage, numStages);
    if (shortStage)
      update(loop, shortStage, getStageAfter(late, loc, shortStage, distance).first);
    update(loop, {stage, freeStage}, {nextStage, stage});
    if (prefetches)
      prefetch(late, nextStage);
    if (tma) {
      tma->wait(early, stage, parity);
      Value turn = arith::ExtUIOp::create(late, loc, parity.getType(), wraps);
      update(loop, parity, arith::XOrIOp::create(late, loc, parity, turn).getResult());
    }
  }

  /// Prefetches the operands of an iteration's first `mma`: their loads from shared memory move to
  /// `builder`, near the end of the previous iteration.
  void prefetch(OpBuilder &builder, Value nextStage) {
    auto readStage = [](OpBuilder &at, LocalLoadOp read, Value stage) -> Value {
      Value memDesc = cloneMemDesc(at, getMemDesc(read.getMemDesc()), stage);
      return LocalLoadOp::create(at, read.getLoc(), read.getType(), memDesc);
    };
    SmallVector<LocalLoadOp> reads;
    SmallVector<Value> initial, next;
    OpBuilder before(loop);
    MmaOp first = *loop.getBody()->getOps<MmaOp>().begin();
    for (Value operand : {first.getLhs(), first.getRhs()}) {
      // An operand that is widened is carried narrow.
      while (isa_and_present<CastOpInterface>(operand.getDefiningOp()))
        operand = operand.getDefiningOp()->getOperand(0);
      auto read = operand.getDefiningOp<LocalLoadOp>();
      if (!read || !isMultiBuffer(getMemDesc(read.getMemDesc()).getBuffer()))
        continue;
      reads.push_back(read);
      initial.push_back(readStage(before, read, getIndex(before, 0)));
      next.push_back(readStage(builder, read, nextStage));
    }
    for (auto [read, variable, value] : llvm::zip_equal(reads, carry(loop, initial), next)) {
      read.replaceAllUsesWith(variable);
      update(loop, variable, value);
    }
  }

  /// After the loop, waits for all copies and dots in flight before their memory or results are
  /// used.
  void drain(ArrayRef<DotWaitOp> deferred) {
    OpBuilder builder(loop.getContext());
    builder.setInsertionPointAfter(loop);
    deferWaits(loop, deferred, builder);
    waitForCopies(builder, 0);
    if (tma)
      tma->end(builder);
  }

  scf::ForOp loop;
  Location loc;
  SmallVector<AsyncLoad, 2> asyncLoads;
  AddressSlice addresses;
  /// The prefetch distance: how many iterations the copies are ahead. 0 only if TMA makes them all.
  int distance;
  const CompileOptions &options;
  int numStages = 0;
  bool refillsFirst = false;
  /// The multi-buffers that `cp.async` fills.
  SmallVector<Value> multiBuffers;
  /// Those of them that have only `distance` stages, where the others have one more for `wgmma`.
  DenseSet<Value> shortMultiBuffers;
  SmallVector<AsyncWaitOp, 3> waits;
  /// The body's loads of indices for a later iteration.
  SmallVector<LoadOp> indices;
  std::optional<TmaLoader> tma;
};

SmallVector<scf::ForOp> findInnermostLoops(func::FuncOp kernel, const CompileOptions &options) {
  SmallVector<scf::ForOp> loops;
  DenseSet<Operation *> outer;
  kernel.walk([&](LoopLikeOpInterface loop) {
    outer.insert(loop->getParentOfType<LoopLikeOpInterface>());
    if (isa<scf::ForOp>(loop) && !outer.contains(loop))
      loops.push_back(cast<scf::ForOp>(loop));
    else
      remarkOnOtherLoop(loop, options);
  });
  return loops;
}

/// Gives no loop more than `mostStages`, nor more than `mostIndirect` if it loads the indices of
/// its tiles. Returns whether any loop does.
bool pipelineLoops(func::FuncOp kernel, int mostStages, int mostIndirect,
                   const CompileOptions &options) {
  bool hasIndirect = false;
  for (scf::ForOp loop : findInnermostLoops(kernel, options)) {
    int asked = getNumStages(loop, options);
    auto limitTo = [&](int stages) {
      if (stages < asked)
        loop->setDiscardableAttr(RidgeDialect::NumStagesAttrHelper::getNameStr(),
                                 Builder(loop).getI32IntegerAttr(stages));
      return std::min(stages, asked);
    };
    if (mostStages < 2 && asked >= 2) {
      limitTo(1);
      continue;
    }
    PipelinedLoads found = selectAsyncLoads(loop, options);
    if (found.asyncLoads.empty())
      continue;
    bool isIndirect = loadsIndices(loop, found.addresses);
    hasIndirect |= isIndirect;
    int stages = limitTo(isIndirect ? std::min(mostStages, mostIndirect) : mostStages);
    Pipeliner(loop, std::move(found), stages, options).run();
  }
  eraseDeadOps(kernel);
  return hasIndirect;
}

/// Triton gives the tiles only half of the distance if the loop loads their indices, and authors
/// choose `num_stages` to suit that. So the other half is taken only while it costs no occupancy.
int chooseIndirectStages(func::FuncOp kernel, int asked, const CompileOptions &options) {
  bool hasIndirect = false;
  auto countPrograms = [&](int stages) {
    return countProgramsAfter(kernel,
                              [&] { hasIndirect = pipelineLoops(kernel, asked, stages, options); });
  };
  int stages = std::max((asked + 1) / 2, 2);
  int programs = stages < asked ? countPrograms(stages) : 0;
  if (!hasIndirect || programs < 2)
    return asked;
  while (stages < asked && countPrograms(stages + 1) >= programs)
    ++stages;
  return stages;
}

struct PipelineLoops : impl::PipelineLoopsBase<PipelineLoops> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    CompileOptions options = getOptions(kernel);
    int asked = 0;
    kernel.walk([&](scf::ForOp loop) { asked = std::max(asked, getNumStages(loop, options)); });
    bool mayTakeFewer = mayTakeFewerStages(kernel);
    int indirect = mayTakeFewer ? chooseIndirectStages(kernel, asked, options) : asked;
    for (int stages = asked; asked >= 2 && stages >= (mayTakeFewer ? 1 : asked); --stages) {
      auto pipeline = [&] {
        pipelineLoops(kernel, stages, indirect, options);
        mayTakeFewer = mayTakeFewer || !hasTooManyStages(kernel);
      };
      if (!changeIfItFits(kernel, pipeline))
        continue;
      if (stages < asked)
        emitRemark(kernel.getLoc()) << "this kernel gets " << stages << " of its " << asked
                                    << " stages: more would not fit in shared memory";
      return;
    }
    pipelineLoops(kernel, asked, asked, options);
  }
};

} // namespace
} // namespace ridge::gpu
