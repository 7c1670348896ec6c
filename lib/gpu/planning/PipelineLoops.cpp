#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/Staging.h"
#include "lib/gpu/planning/Streams.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_PIPELINELOOPS
#include "lib/gpu/Passes.h.inc"

namespace {

/// Rewrites one loop. Each stream has a ring, and all rings turn together.
class Pipeliner {
public:
  Pipeliner(scf::ForOp loop, LoopStreams found, const CompileOptions &options)
      : loop(loop), loc(loop.getLoc()), streams(std::move(found.streams)),
        addresses(std::move(found.addresses)), distance(getNumStages(loop, options) - 1),
        options(options) {}

  void run() {
    SmallVector<GroupWaitOp> deferred = findDeferrableWaits();
    // A group still in flight is reading the slot of the trip before. If none is, that slot can be
    // filled from the start of the trip, which saves a barrier.
    bool usesGroups = !loop.getBody()->getOps<GroupMmaOp>().empty();
    numSlots = distance + usesGroups;
    refillsFirst = usesGroups && deferred.empty();
    makeRings();
    rewriteBody(fillRings());
    drain(deferred);
  }

private:
  Value getIndex(OpBuilder &builder, int value) const {
    return arith::ConstantIntOp::create(builder, loc, value, 32);
  }

  bool isRing(Value buffer) const {
    return llvm::any_of(streams,
                        [&](Stream stream) { return stream.window.getBuffer() == buffer; });
  }

  /// Appends variables to the loop, and returns them. They keep their values until `update`.
  SmallVector<BlockArgument> carry(ValueRange initial) {
    IRRewriter rewriter(loop.getContext());
    loop = cast<scf::ForOp>(*loop.replaceWithAdditionalIterOperands(rewriter, initial, false));
    return llvm::to_vector(loop.getRegionIterArgs().take_back(initial.size()));
  }

  void update(BlockArgument variable, Value next) {
    loop.getTiedLoopYieldedValue(variable)->set(next);
  }

  /// All the waits for `wgmma`, if each only stands between one trip's dot and the next one's.
  SmallVector<GroupWaitOp> findDeferrableWaits() {
    SmallVector<GroupWaitOp> waits;
    loop.walk([&](GroupWaitOp wait) { waits.push_back(wait); });
    auto isDeferrable = [&](GroupWaitOp wait) {
      auto dot = wait.getValue().getDefiningOp<GroupMmaOp>();
      auto sum = dyn_cast<BlockArgument>(dot.getAccumulator());
      auto staysPut = [&](Value buffer) {
        return isRing(buffer) || loop.isDefinedOutsideOfLoop(buffer);
      };
      return sum && sum.getOwner() == loop.getBody() && sum.hasOneUse() && wait->hasOneUse() &&
             loop.getTiedLoopYieldedValue(sum)->get() == wait.getResult() &&
             isa<WindowType>(dot.getLhs().getType()) && llvm::all_of(wait.getBuffers(), staysPut);
    };
    if (!options.isEnabled("prefetch") || !llvm::all_of(waits, isDeferrable))
      waits.clear();
    return waits;
  }

  void makeRings() {
    for (Stream stream : streams) {
      AllocOp ring = stream.window.getAlloc();
      ring.setSlots(numSlots);
      ring->moveBefore(loop);
      rings.push_back(ring);
    }
  }

  void startCopies(OpBuilder &builder, const RunAhead::Trip &trip, Value slot) {
    for (auto [load, window, vector] : streams) {
      auto target = cast<WindowOp>(builder.clone(*window));
      target.getSlotMutable().assign(slot);
      CopyOp::create(builder, load.getLoc(), trip.values.lookupOrDefault(load.getAddress()), target,
                     trip.exists, trip.values.lookupOrDefault(load.getMask()), vector);
    }
    CommitOp::create(builder, loc);
  }

  /// Starts the first trips' copies, and returns the state of the addresses after them.
  SmallVector<Value> fillRings() {
    OpBuilder builder(loop);
    SmallVector<Value> state = addresses.getInitialState(loop);
    for (int ahead = 0; ahead < distance; ++ahead) {
      RunAhead::Trip trip =
          addresses.clone(loop, loop.getLowerBound(), ahead, state, builder, builder);
      startCopies(builder, trip, getIndex(builder, ahead));
      state = trip.nextState;
    }
    WaitOp::create(builder, loc, distance - 1, rings);
    return state;
  }

  /// The ops of the body that read a ring, or hold one that does, in order.
  SmallVector<Operation *> findReaders() {
    SetVector<Operation *> readers;
    loop.getBody()->walk([&](Operation *op) {
      auto read = dyn_cast<ReadOp>(op);
      auto wait = dyn_cast<GroupWaitOp>(op);
      if ((read && isRing(getWindow(read.getWindow()).getBuffer())) ||
          (wait && llvm::any_of(wait.getBuffers(), [&](Value buffer) { return isRing(buffer); })))
        readers.insert(loop.getBody()->findAncestorOpInBlock(*op));
    });
    return llvm::to_vector(readers);
  }

  /// Where the trip is done with its slot. Work that is ready goes first, to cover the last read.
  Operation *findRefillPoint(ArrayRef<Operation *> readers) {
    if (readers.empty() || refillsFirst)
      return &loop.getBody()->front();
    Operation *point = readers.back()->getNextNode();
    while (isa<MmaOp, DotOp, SliceOp>(point) && isa<MmaOp, DotOp, SliceOp>(point->getNextNode()))
      point = point->getNextNode();
    return point;
  }

  /// Whether `op` is an `mma` after which the body has only scalars to update.
  static bool isFinalMma(Operation *op) {
    auto rest = llvm::make_range(std::next(op->getIterator()), op->getBlock()->end());
    return isa<MmaOp>(op) && llvm::all_of(rest, [](Operation &later) {
             return isMemoryEffectFree(&later) && llvm::none_of(later.getResultTypes(), hasLayout);
           });
  }

  Value getSlotAfter(OpBuilder &builder, Value slot) const {
    Value next = arith::AddIOp::create(builder, loc, slot, getIndex(builder, 1));
    Value wraps = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, next,
                                        getIndex(builder, numSlots));
    return arith::SelectOp::create(builder, loc, wraps, getIndex(builder, 0), next);
  }

  void rewriteBody(SmallVector<Value> initial) {
    OpBuilder before(loop);
    initial.append({getIndex(before, 0), getIndex(before, distance % numSlots)});
    SmallVector<BlockArgument> state = carry(initial);
    BlockArgument freeSlot = state.pop_back_val(), slot = state.pop_back_val();
    loop.walk([&](WindowOp window) {
      if (isRing(window.getBuffer()))
        window.getSlotMutable().assign(slot);
    });

    Operation *point = findRefillPoint(findReaders());
    bool prefetches = isFinalMma(point) && options.isEnabled("prefetch");
    OpBuilder early = OpBuilder::atBlockBegin(loop.getBody()), late(point);
    RunAhead::Trip trip =
        addresses.clone(loop, loop.getInductionVar(), distance, ArrayRef(state), early, late);
    startCopies(late, trip, numSlots == distance ? slot : freeSlot);
    for (auto [variable, next] : llvm::zip_equal(state, trip.nextState))
      update(variable, next);

    if (!prefetches)
      late.setInsertionPoint(loop.getBody()->getTerminator());
    WaitOp::create(late, loc, distance - 1, rings);
    Value nextSlot = numSlots == 1 ? Value(slot) : getSlotAfter(late, slot);
    update(slot, nextSlot);
    update(freeSlot, slot);
    if (prefetches)
      prefetch(late, nextSlot);
  }

  /// Moves the reads for the first `mma` of a trip to `builder`, near the end of the trip before.
  void prefetch(OpBuilder &builder, Value nextSlot) {
    auto readSlot = [](OpBuilder &at, ReadOp read, Value slot) -> Value {
      auto window = cast<WindowOp>(at.clone(*getWindow(read.getWindow())));
      window.getSlotMutable().assign(slot);
      return ReadOp::create(at, read.getLoc(), read.getType(), window);
    };
    SmallVector<ReadOp> reads;
    SmallVector<Value> initial, next;
    OpBuilder before(loop);
    MmaOp first = *loop.getBody()->getOps<MmaOp>().begin();
    for (Value operand : {first.getLhs(), first.getRhs()}) {
      auto read = operand.getDefiningOp<ReadOp>();
      if (!read || !isRing(getWindow(read.getWindow()).getBuffer()))
        continue;
      reads.push_back(read);
      initial.push_back(readSlot(before, read, getIndex(before, 0)));
      next.push_back(readSlot(builder, read, nextSlot));
    }
    for (auto [read, variable, value] : llvm::zip_equal(reads, carry(initial), next)) {
      read.replaceAllUsesWith(variable);
      update(variable, value);
    }
  }

  /// Lets all that is in flight land before anyone takes the results or the memory.
  void drain(ArrayRef<GroupWaitOp> deferred) {
    OpBuilder builder(loop.getContext());
    builder.setInsertionPointAfter(loop);
    for (GroupWaitOp wait : deferred) {
      wait.setPending(deferred.size());
      Value sum = loop.getResult(wait->use_begin()->getOperandNumber());
      auto last = GroupWaitOp::create(builder, wait.getLoc(), 0, sum, wait.getBuffers());
      sum.replaceAllUsesExcept(last, last);
    }
    WaitOp::create(builder, loc, 0, rings);
  }

  scf::ForOp loop;
  Location loc;
  SmallVector<Stream> streams;
  RunAhead addresses;
  /// How many trips the copies are ahead.
  int distance;
  const CompileOptions &options;
  int numSlots = 0;
  bool refillsFirst = false;
  SmallVector<Value> rings;
};

SmallVector<scf::ForOp> findInnermostLoops(func::FuncOp kernel) {
  SmallVector<scf::ForOp> loops;
  DenseSet<Operation *> outer;
  kernel.walk([&](LoopLikeOpInterface loop) {
    outer.insert(loop->getParentOfType<LoopLikeOpInterface>());
    if (isa<scf::ForOp>(loop) && !outer.contains(loop))
      loops.push_back(cast<scf::ForOp>(loop));
  });
  return loops;
}

struct PipelineLoops : impl::PipelineLoopsBase<PipelineLoops> {
  void runOnOperation() override {
    CompileOptions options = getOptions(getOperation());
    for (scf::ForOp loop : findInnermostLoops(getOperation())) {
      if (getNumStages(loop, options) < 2)
        continue;
      LoopStreams found = extractStreams(loop, options);
      if (!found.streams.empty())
        Pipeliner(loop, std::move(found), options).run();
    }
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace ridge::gpu
