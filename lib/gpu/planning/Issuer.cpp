#include "lib/gpu/planning/Issuer.h"

#include "lib/gpu/planning/DotMotion.h"
#include "lib/gpu/planning/LoopCarried.h"
#include "lib/gpu/planning/Rings.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/gpu/planning/TensorMemoryColumns.h"
#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::gpu {

static DotWaitOp getWait(AsyncDotOp dot) {
  return dot->hasOneUse() ? dyn_cast<DotWaitOp>(*dot->user_begin()) : nullptr;
}

static RingWaitOp getRingWait(MemDescOp memDesc) {
  return memDesc.getStage() ? memDesc.getStage().getDefiningOp<RingWaitOp>() : nullptr;
}

/// The mbarriers at which the producer waits before it fills a stage of the ring of `full`.
static Value getEmptyMbarriers(Value full) {
  for (Operation *user : full.getUsers())
    for (Value operand : user->getOperands())
      if (auto wait = operand.getDefiningOp<RingWaitOp>(); wait && wait.getStartsOpen())
        return wait.getMbarriers();
  llvm_unreachable("a ring has a producer");
}

namespace {

/// Dots of one loop, of which each adds to the result of the one before, and the first to zero.
struct Sum {
  static std::optional<Sum> startingAt(AsyncDotOp first) {
    Sum sum{dyn_cast<scf::ForOp>(first->getParentOp())};
    // Only instructions of one shape are sure to run in order.
    auto isAlike = [&](AsyncDotOp dot) {
      return dot && dot->getBlock() == first->getBlock() && getWait(dot) &&
             dot.getScalingAttr() == first.getScalingAttr() &&
             dot.getRhs().getType().getTile().getElementType() ==
                 first.getRhs().getType().getTile().getElementType();
    };
    for (AsyncDotOp dot = first; sum.loop && isAlike(dot) && sum.addOperands(dot);) {
      DotWaitOp wait = getWait(sum.dots.emplace_back(dot));
      dot = wait->hasOneUse() ? dyn_cast<AsyncDotOp>(*wait->user_begin()) : nullptr;
    }
    if (sum.stages.empty() || !(isZeroTile(first.getAccumulator()) || sum.matchCarried()))
      return std::nullopt;
    return sum;
  }

  /// Each must lie in a ring, or in a buffer that the consumers fill ahead of the loop.
  bool addOperands(AsyncDotOp dot) {
    SmallVector<MemDescOp> operands = {getMemDesc(dot.getLhs()), getMemDesc(dot.getRhs())};
    llvm::append_range(operands, llvm::map_range(dot.getScales(), getMemDesc));
    auto isReady = [&](MemDescOp memDesc) {
      return memDesc && (getRingWait(memDesc) ||
                         (!memDesc.getStage() && loop.isDefinedOutsideOfLoop(memDesc.getBuffer()) &&
                          !llvm::is_contained(getWrittenBuffers(loop), memDesc.getBuffer())));
    };
    if (!llvm::all_of(operands, isReady))
      return false;
    for (MemDescOp memDesc : operands) {
      buffers.insert(memDesc.getBuffer());
      if (RingWaitOp wait = getRingWait(memDesc))
        stages.insert(wait);
      else
        readsConsumers = true;
    }
    return true;
  }

  bool matchCarried() {
    carried = dyn_cast<BlockArgument>(dots.front().getAccumulator());
    DotWaitOp last = getWait(dots.back());
    return carried && carried.getOwner() == loop.getBody() && carried.hasOneUse() &&
           last->hasOneUse() && loop.getTiedLoopYieldedValue(carried)->get() == last.getResult() &&
           isZeroTile(loop.getTiedLoopInit(carried)->get());
  }

  RankedTensorType getType() { return dots.front().getType(); }

  scf::ForOp loop;
  SmallVector<AsyncDotOp, 1> dots;
  SetVector<Operation *> stages;
  SetVector<Value> buffers;
  bool readsConsumers = false;
  /// Set if the sum goes on through all iterations.
  BlockArgument carried;
  /// The number of its ring.
  size_t ring = 0;
};

/// Sums of one size in different loops share a ring.
struct AccumulatorRing {
  int64_t columns;
  /// The loop of its latest sum.
  Operation *loop;
  bool isReused;
  int length = 1;
  int64_t start = 0;
  Value done, free;
};

class IssuerBuilder {
public:
  IssuerBuilder(RoleOp consumers, Value memory)
      : consumers(consumers), memory(memory),
        first(*consumers->getBlock()->getOps<RoleOp>().begin()) {
    consumers.walk([&](AsyncDotOp dot) {
      if (std::optional<Sum> sum = Sum::startingAt(dot))
        sums.push_back(*sum);
    });
    for (auto *sum = sums.begin(); sum != sums.end();) {
      if (ownsRings(*sum) && hasKnownBounds(*sum)) {
        ++sum;
      } else {
        sums.erase(sum);
        sum = sums.begin();
      }
    }
  }

  SmallVector<AsyncDotOp> getDots() const {
    SmallVector<AsyncDotOp> dots;
    for (const Sum &sum : sums)
      dots.append(sum.dots);
    return dots;
  }

  int64_t run(int64_t room) {
    if (sums.empty() || !planRings(room))
      return 0;
    for (Sum &sum : sums)
      issue(sum);
    moveToRole();
    for (Sum &sum : sums)
      receive(sum);
    eraseRings();
    eraseDeadOps(consumers);
    return end;
  }

private:
  /// A role goes round a ring from start to end, so only the issuer may read the rings of a sum.
  bool ownsRings(const Sum &sum) const {
    SmallVector<AsyncDotOp> dots = getDots();
    auto isOwn = [&](Operation *user) {
      return !isa<MemDescOp>(user) || llvm::all_of(user->getUsers(), [&](Operation *reader) {
        return llvm::is_contained(dots, dyn_cast<AsyncDotOp>(reader));
      });
    };
    return llvm::all_of(sum.stages, [&](Operation *stage) {
      return llvm::all_of(cast<RingWaitOp>(stage).getMbarriers().getUsers(), [&](Operation *wait) {
        return !isa<RingWaitOp>(wait) || llvm::all_of(wait->getUsers(), isOwn);
      });
    });
  }

  /// The producer repeats these loads already, so they give every role the same values.
  static bool mayRepeat(Operation *op) {
    return isMemoryEffectFree(op) || isa<LoadOp, LocalAllocOp, RingWaitOp, TmemAllocOp>(op);
  }

  static bool hasKnownBounds(const Sum &sum) {
    return KernelSlice().add(sum.stages.front(), mayRepeat);
  }

  /// A ring that is used more than once gets a second accumulator, if there is room.
  bool planRings(int64_t room) {
    for (Sum &sum : sums) {
      int64_t columns = countTensorMemoryColumns(sum.getType());
      auto *ring = llvm::find_if(rings, [&](const AccumulatorRing &other) {
        return other.columns == columns && other.loop != sum.loop;
      });
      if (ring == rings.end()) {
        ring = &rings.emplace_back(AccumulatorRing{
            columns, sum.loop, !sum.carried || sum.loop->getParentOfType<LoopLikeOpInterface>()});
        room -= columns;
      } else {
        *ring = {columns, sum.loop, true};
      }
      sum.ring = ring - rings.begin();
      for (AsyncDotOp dot : sum.dots)
        room -= countOperandColumns(dot);
    }
    if (room < 0)
      return false;
    for (AccumulatorRing &ring : rings) {
      if (ring.isReused && ring.columns <= room) {
        ring.length = 2;
        room -= ring.columns;
      }
      ring.start = std::exchange(end, end + ring.length * ring.columns);
      ring.done = makeMbarriers(ring.length, 1);
      ring.free = makeMbarriers(ring.length, consumers.getNumWarps());
    }
    return true;
  }

  Value makeMbarriers(int stages, int arrivals) {
    ImplicitLocOpBuilder b(first.getLoc(), first);
    auto mbarriers = LocalAllocOp::create(b, stages, kMbarrierBytes, kMbarrierBytes, nullptr);
    mbarriers->setDiscardableAttr(kFixedStagesAttrName, b.getUnitAttr());
    MbarrierInitOp::create(b, mbarriers, /*global=*/false, arrivals);
    return mbarriers;
  }

  RingWaitOp waitFor(ImplicitLocOpBuilder &b, Value mbarriers, bool startsOpen) {
    auto wait = RingWaitOp::create(b, mbarriers, ValueRange(), startsOpen);
    issued.push_back(wait);
    return wait;
  }

  /// The consumers say when they have filled their buffers. They next wait for a sum, so they
  /// cannot say it twice before the issuer has heard it, as they could if the loop were not
  /// entered.
  void waitForConsumers(Sum &sum) {
    for (Value buffer : sum.buffers)
      if (consumers->isAncestor(buffer.getDefiningOp()))
        buffer.getDefiningOp()->moveBefore(first);
    Value filled = makeMbarriers(1, consumers.getNumWarps());
    ImplicitLocOpBuilder b(sum.loop.getLoc(), sum.loop);
    Value entered = isEntered(b, sum.loop);
    MbarrierArriveOp::create(b, filled, makeInteger(b, b.getI32Type(), 0), entered);
    b.setInsertionPointToStart(scf::IfOp::create(b, entered, /*withElseRegion=*/false).thenBlock());
    waitFor(b, filled, /*startsOpen=*/false);
  }

  /// Builds the issuer's ops among those of the consumers.
  void issue(Sum &sum) {
    if (sum.readsConsumers)
      waitForConsumers(sum);
    const AccumulatorRing &ring = rings[sum.ring];
    ImplicitLocOpBuilder b(sum.dots.front().getLoc(),
                           sum.carried ? sum.loop.getOperation() : sum.dots.front().getOperation());
    Value accumulator = waitFor(b, ring.free, /*startsOpen=*/true);
    Tcgen05MmaOp last;
    for (AsyncDotOp dot : sum.dots) {
      b.setInsertionPoint(dot);
      Value accumulates = sum.carried && !last ? arith::CmpIOp::create(b, arith::CmpIPredicate::ne,
                                                                       sum.loop.getInductionVar(),
                                                                       sum.loop.getLowerBound())
                                               : makeInteger(b, b.getI1Type(), last != nullptr);
      last = createTcgen05Mma(b, dot, memory, ring.start,
                              std::exchange(end, end + countOperandColumns(dot)), accumulates);
      last.getStageMutable().assign(accumulator);
      issued.push_back(last);
    }
    if (!sum.carried)
      return signal(last, ring.done, accumulator);
    b.setInsertionPointAfter(sum.loop);
    issued.push_back(Tcgen05CommitOp::create(b, ring.done, accumulator));
  }

  /// It goes ahead of the others, so that the signal for the sum stays last. In a pair, the other
  /// block may exit once it has that.
  static void signal(Tcgen05MmaOp dot, Value mbarriers, Value stage) {
    dot.getMbarriersMutable().slice(0, 0).append(mbarriers);
    dot.getSignalledMutable().slice(0, 0).append(stage);
  }

  /// The end of the last dot that reads a stage gives it back, in place of the consumers' warps.
  void release(RingWaitOp stage) {
    Tcgen05MmaOp last;
    for (Tcgen05MmaOp dot : stage->getBlock()->getOps<Tcgen05MmaOp>())
      for (Value operand : dot->getOperands())
        if (getMemDesc(operand) && getRingWait(getMemDesc(operand)) == stage)
          last = dot;
    Value empty = getEmptyMbarriers(stage.getMbarriers());
    signal(last, empty, stage);
    for (Operation *user : llvm::to_vector(empty.getUsers())) {
      if (auto init = dyn_cast<MbarrierInitOp>(user))
        init.setArrivals(1);
      else if (isa<MbarrierArriveOp>(user))
        user->erase();
    }
  }

  void moveToRole() {
    for (const Sum &sum : sums)
      stages.insert_range(sum.stages);
    for (Operation *stage : stages)
      release(cast<RingWaitOp>(stage));
    KernelSlice slice;
    slice.add(issued, mayRepeat);
    ImplicitLocOpBuilder b(consumers.getLoc(), consumers);
    auto issuer = RoleOp::create(b, consumers.getReservedWarps(), 1);
    first.setFirstWarp(first.getFirstWarp() + issuer.getReservedWarps());
    b.setInsertionPointToStart(issuer.getBody());
    IRMapping mapping;
    slice.clone(*consumers.getBody(), b, mapping);
    spreadOverFewerWarps(issuer);
    for (Operation *op : llvm::reverse(issued))
      op->erase();
  }

  /// Has the consumers load the sum where they waited for it. A loop that is not entered leaves the
  /// accumulator as it was, so they clear it themselves.
  void receive(Sum &sum) {
    const AccumulatorRing &ring = rings[sum.ring];
    Value result = sum.carried ? Value(sum.loop.getTiedLoopResult(sum.carried))
                               : getWait(sum.dots.back()).getResult();
    if (sum.carried && result.hasOneUse() && isa<DotWaitOp>(*result.user_begin()))
      bypass(*result.user_begin());
    ImplicitLocOpBuilder b(sum.dots.back().getLoc(), result.getDefiningOp()->getNextNode());
    Value accumulator = RingWaitOp::create(b, ring.done, ValueRange(), /*startsOpen=*/false);
    if (sum.carried) {
      auto branch = scf::IfOp::create(b, isEntered(b, sum.loop), /*withElseRegion=*/true);
      OpBuilder within = branch.getElseBodyBuilder();
      TmemStoreOp::create(within, b.getLoc(), sum.loop.getTiedLoopInit(sum.carried)->get(), memory,
                          ring.start, accumulator);
    }
    result.replaceAllUsesWith(TmemLoadOp::create(b, sum.getType(), memory, ring.start, accumulator,
                                                 sum.buffers.getArrayRef()));
    MbarrierArriveOp::create(b, ring.free, accumulator, /*enabled=*/nullptr);

    for (AsyncDotOp dot : sum.dots) {
      bypass(getWait(dot));
      dot.replaceAllUsesWith(dot.getAccumulator());
      dot.erase();
    }
  }

  static void bypass(Operation *wait) {
    wait->replaceAllUsesWith(ValueRange(cast<DotWaitOp>(wait).getValue()));
    wait->erase();
  }

  /// Removes what is left of the moved dots from the consumers' loops.
  void eraseRings() {
    for (Operation *stage : stages) {
      ImplicitLocOpBuilder b(stage->getLoc(), stage);
      stage->replaceAllUsesWith(ValueRange(makeInteger(b, b.getI32Type(), 0)));
      stage->erase();
    }
    llvm::MapVector<Operation *, BitVector> carried;
    for (Sum &sum : sums) {
      BitVector &numbers = carried.try_emplace(sum.loop, sum.loop.getNumResults()).first->second;
      if (sum.carried)
        numbers.set(sum.loop.getTiedLoopResult(sum.carried).getResultNumber());
    }
    for (auto &[loop, numbers] : carried) {
      // A wait for the previous iteration's dot leaves one iteration's dots in flight.
      auto waits = llvm::to_vector(cast<scf::ForOp>(loop).getOps<DotWaitOp>());
      for (DotWaitOp wait : waits)
        wait.setPending(std::min<size_t>(wait.getPending(), waits.size()));
      eraseCarried(cast<scf::ForOp>(loop), numbers);
    }
  }

  RoleOp consumers;
  Value memory;
  /// The producer, before which all that the roles share is made.
  RoleOp first;
  SmallVector<Sum, 2> sums;
  SmallVector<AccumulatorRing, 2> rings;
  /// The issuer's new ops, and the waits for stages that it takes over.
  SmallVector<Operation *> issued;
  SetVector<Operation *> stages;
  int64_t end = 0;
};

} // namespace

int64_t buildIssuer(RoleOp consumers, Value memory,
                    function_ref<int64_t(ArrayRef<AsyncDotOp>)> getRoom) {
  IssuerBuilder builder(consumers, memory);
  return builder.run(getRoom(builder.getDots()));
}

} // namespace ridge::gpu
