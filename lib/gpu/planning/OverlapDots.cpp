// Lets the threads compute while asynchronous dots run. Passes.td shows the schedules.

#include "dialect/ridge/DotAttributes.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/DotMotion.h"
#include "lib/gpu/planning/Liveness.h"
#include "lib/gpu/planning/Rings.h"
#include "lib/gpu/planning/RotateLoop.h"
#include "lib/gpu/planning/SharedBuffers.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_OVERLAPDOTS
#include "lib/gpu/Passes.h.inc"

static int countWords(Value tile) {
  return getLayout(tile).numRegisters() * getElementBytes(tile.getType()) / layout::kWordBytes;
}

/// What `estimateRegisters` may miss. If an accumulator spilled, ptxas would serialise every
/// `wgmma`.
static constexpr int kRegisterMargin = 8;
static constexpr int kManyPrograms = 4;

/// The registers that a thread has to spare in `block`; negative if it is short of them.
static int getSpareRegisters(Block &block) {
  Operation *owner = block.getParentOp();
  CompileOptions options = getOptions(owner);
  // In tensor memory, a dot in flight holds none.
  if (hasTcgen05(options))
    return getArchitecture(options).sm.maxRegistersPerThread;
  int limit = getRegisterLimit(getArchitecture(options).sm, options.numWarps);
  if (auto consumers = block.front().getParentOfType<RoleOp>();
      consumers && isa_and_present<RoleOp>(consumers->getPrevNode()))
    limit = getConsumerRegisterLimit(consumers);
  else if (options.maxRegisters)
    limit = std::min(limit, options.maxRegisters);
  return limit - kRegisterMargin -
         estimateRegisters(block.front().getParentOfType<func::FuncOp>(), owner);
}

/// Whether the block has dots, and waits for each. Those that move their sums to fp32 in parts wait
/// by themselves.
static bool canSchedule(Block &block) {
  auto dots = block.getOps<AsyncDotOp>();
  auto isLocal = [](DotWaitOp wait) {
    auto dot = wait.getValue().getDefiningOp<AsyncDotOp>();
    return dot && getFullWait(dot) == wait;
  };
  return !dots.empty() && llvm::all_of(block.getOps<DotWaitOp>(), isLocal) &&
         llvm::all_of(dots, [](AsyncDotOp dot) {
           return getFullWait(dot) &&
                  !(getImpreciseDepth(dot) && isFloat8(dot.getRhs().getType().getTile()));
         });
}

namespace {

/// Delays the last dot of a loop, if it only accumulates, until the next iteration has started its
/// other dots. The loop's *tail* is that dot, the updates of its accumulator, and the copies that
/// feed it, which thus keep their distance.
class DotDelayer {
public:
  explicit DotDelayer(scf::ForOp loop)
      : loop(loop), body(*loop.getBody()), early(body.getOps<AsyncDotOp>()),
        last(early.pop_back_val()), wait(getFullWait(last)) {}

  /// Returns false, changing nothing, if the loop has no such dot.
  bool run() {
    if (!isPossible())
      return false;
    Operation *cut = gatherTail();
    RotatedLoop rotated(loop, cut);
    // The last tail would refill for an iteration that does not exist.
    for (Operation *refill : refills)
      rotated.lastTail.lookup(refill)->erase();
    Operation *point = rotated.tailInLoop.lookup(updates.front());
    for (AsyncDotOp dot : early)
      hoistDot(cast<AsyncDotOp>(rotated.headInLoop.lookup(dot.getOperation())), point);
    sinkWaits(*rotated.loop.getBody());
    loop.erase();
    return true;
  }

private:
  bool isPossible() {
    auto isReady = [&](AsyncDotOp dot) {
      Value sum = dot.getAccumulator();
      return (getMemDesc(dot.getLhs()) || loop.isDefinedOutsideOfLoop(dot.getLhs())) &&
             (loop.isDefinedOutsideOfLoop(sum) ||
              isa_and_present<AsyncDotOp, arith::ConstantOp>(sum.getDefiningOp()));
    };
    return !early.empty() && llvm::all_of(early, isReady) && hasLayout(last.getLhs().getType()) &&
           getElementBytes(last.getLhs().getType()) < layout::kWordBytes && findUpdates() &&
           findCopies() && getSpareRegisters(body) >= countWords(last.getLhs());
  }

  /// Finds the ops from the loop-carried accumulator up to the dot.
  bool findUpdates() {
    if (!wait->hasOneUse() || *wait->user_begin() != body.getTerminator())
      return false;
    Value sum = loop.getRegionIterArg(wait->use_begin()->getOperandNumber());
    while (sum.hasOneUse()) {
      Operation *user = updates.emplace_back(*sum.user_begin());
      if (user == last)
        return true;
      if (user->getBlock() != &body || !user->hasTrait<OpTrait::Elementwise>() || !isPure(user) ||
          user->getNumResults() != 1)
        return false;
      sum = user->getResult(0);
    }
    return false;
  }

  bool isLate(Value buffer) { return llvm::is_contained(wait.getBuffers(), buffer); }

  /// Whether `op` waits for a stage from the producer that only the dot reads.
  bool isLateRingWait(Operation *op) {
    auto isOwn = [&](Operation *user) {
      return isa<MbarrierArriveOp>(user) ||
             llvm::all_of(user->getUsers(), [&](Operation *reader) { return reader == last; });
    };
    return isa<RingWaitOp>(op) && llvm::all_of(op->getUsers(), isOwn);
  }

  /// Finds the refills of the dot's buffers and the waits for them. Nothing else in the loop may
  /// write or read those.
  bool findCopies() {
    if (!llvm::all_of(wait.getBuffers(), [&](Value v) { return loop.isDefinedOutsideOfLoop(v); }))
      return false;
    for (Operation &op : body) {
      if (isa<TmaGatherOp>(op))
        return false;
      if (isa<RingWaitOp>(op)) {
        if (isLateRingWait(&op))
          arrivals.push_back(&op);
        continue;
      }
      if (!isa<AsyncWaitOp>(op) &&
          llvm::none_of(getWrittenBuffers(&op), [&](Value buffer) { return isLate(buffer); }))
        continue;
      if (isRefill(&op) && op.isBeforeInBlock(early.front()))
        refills.push_back(&op);
      else if (isa<MbarrierWaitOp>(op) || (isa<AsyncWaitOp>(op) && wait->isBeforeInBlock(&op)))
        arrivals.push_back(&op);
      else
        return false;
    }
    auto isReadElsewhere = [&](Operation *user) {
      return isa<MemDescOp>(user) && llvm::any_of(user->getUsers(), [&](Operation *reader) {
               return reader != last && isa<AsyncDotOp, LocalLoadOp>(reader);
             });
    };
    return refills.empty() || llvm::none_of(wait.getBuffers(), [&](Value buffer) {
             return llvm::any_of(buffer.getUsers(), isReadElsewhere);
           });
  }

  /// Moves the late buffers of `load` to a copy of it, which it returns; null if there are no
  /// others.
  TmaLoadOp splitOff(TmaLoadOp load, Value mbarriers) {
    auto keep = [&](TmaLoadOp target, bool late) {
      SmallVector<Attribute> maps;
      SmallVector<Value> coordinates, memDescs;
      size_t rank = target.getCoordinates().size() / target.getMemDescs().size();
      for (auto [number, memDesc] : llvm::enumerate(target.getMemDescs())) {
        if (isLate(getMemDesc(memDesc).getBuffer()) != late)
          continue;
        maps.push_back(target.getMaps()[number]);
        llvm::append_range(coordinates, target.getCoordinates().slice(number * rank, rank));
        memDescs.push_back(memDesc);
      }
      target.setMapsAttr(ArrayAttr::get(target.getContext(), maps));
      target.getCoordinatesMutable().assign(coordinates);
      target.getMemDescsMutable().assign(memDescs);
    };
    auto copy = cast<TmaLoadOp>(OpBuilder(load->getNextNode()).clone(*load));
    copy.getMbarriersMutable().assign(mbarriers);
    keep(load, /*late=*/false);
    keep(copy, /*late=*/true);
    return copy;
  }

  /// The same for the branch in which the threads stand in for such a load.
  Operation *splitOff(scf::IfOp fallback, Value mbarriers) {
    auto keep = [&](scf::IfOp target, bool late) {
      target.walk([&](FallbackLoadOp load) {
        if (isLate(getMemDesc(load.getMemDesc()).getBuffer()) == late)
          return;
        Operation *memDesc = getMemDesc(load.getMemDesc());
        load.erase();
        memDesc->erase();
      });
    };
    auto copy = cast<scf::IfOp>(OpBuilder(fallback->getNextNode()).clone(*fallback));
    copy.walk([&](FallbackArriveOp arrive) { arrive.getMbarriersMutable().assign(mbarriers); });
    keep(fallback, /*late=*/false);
    keep(copy, /*late=*/true);
    return copy;
  }

  /// Gives the late buffers mbarriers of their own, if they share them with others.
  void separateMbarriers(TmaLoadOp refill) {
    if (llvm::all_of(refill.getMemDescs(),
                     [&](Value memDesc) { return isLate(getMemDesc(memDesc).getBuffer()); }))
      return;
    Operation *shared = refill.getMbarriers().getDefiningOp();
    Value own = OpBuilder(shared).clone(*shared)->getResult(0);
    for (Operation *user : llvm::to_vector(shared->getUsers())) {
      Operation *copy = nullptr;
      if (auto load = dyn_cast<TmaLoadOp>(user)) {
        copy = splitOff(load, own);
      } else if (isa<FallbackArriveOp>(user)) {
        user = user->getParentOp();
        copy = splitOff(cast<scf::IfOp>(user), own);
      } else {
        copy = OpBuilder(user).clone(*user);
        copy->replaceUsesOfWith(shared->getResult(0), own);
      }
      llvm::replace(refills, user, copy);
      llvm::replace(arrivals, user, copy);
    }
  }

  void narrowLast(Value lhs) {
    Operation *op = lhs.getDefiningOp();
    if (!isa_and_present<arith::TruncFOp, ConvertLayoutOp>(op) || !op->hasOneUse() ||
        op->getBlock() != &body)
      return;
    if (isa<ConvertLayoutOp>(op))
      narrowLast(op->getOperand(0));
    op->moveBefore(body.getTerminator());
  }

  /// Brings the tail's ops together at the end of the body, and returns the first.
  Operation *gatherTail() {
    for (Operation *refill : SmallVector(refills))
      if (auto load = dyn_cast<TmaLoadOp>(refill))
        separateMbarriers(load);

    // Of the ops after the dot, those that only compute on the head's values go to the head.
    SetVector<Operation *> rest;
    for (Operation &op : llvm::make_range(wait->getIterator(), std::prev(body.end()))) {
      auto feeds = [&](Operation *earlier) {
        return llvm::any_of(earlier->getUsers(),
                            [&](Operation *user) { return op.isAncestor(user); });
      };
      if ((!isMemoryEffectFree(&op) && !llvm::is_contained(arrivals, &op)) ||
          llvm::any_of(rest, feeds))
        rest.insert(&op);
    }

    SmallVector<Operation *> tail;
    // Narrowing the lhs ends the head, since it has to wait for the dot that reads the last one.
    narrowLast(last.getLhs());
    // A delayed `cp.async` joins the next group, so its wait must now come before the dot.
    llvm::copy_if(arrivals, std::back_inserter(tail), llvm::IsaPred<AsyncWaitOp>);
    tail.append(updates.begin(), std::prev(updates.end()));
    for (Operation *arrival : arrivals)
      if (!isa<AsyncWaitOp>(arrival))
        tail.push_back(arrival);
    tail.push_back(getMemDesc(last.getRhs()));
    tail.push_back(last);
    tail.append(refills);
    llvm::append_range(tail, rest);
    for (Operation *op : tail)
      op->moveBefore(body.getTerminator());
    return tail.front();
  }

  scf::ForOp loop;
  Block &body;
  SmallVector<AsyncDotOp> early;
  AsyncDotOp last;
  DotWaitOp wait;
  /// Ends with `last`.
  SmallVector<Operation *> updates;
  SmallVector<Operation *> refills, arrivals;
};

/// Starts each dot right after the first one whose result it does not need.
void hoistIndependentDots(Block &block) {
  SmallVector<AsyncDotOp> dots(block.getOps<AsyncDotOp>());
  for (auto [number, dot] : llvm::enumerate(dots))
    for (AsyncDotOp earlier : ArrayRef(dots).take_front(number))
      if (Operation *point = getFullWait(earlier);
          point->isBeforeInBlock(dot) && hoistDot(dot, point))
        break;
}

/// Sinks the waits, after hoisting dots if that needs only registers that there are.
void reorder(Block &block) {
  auto order = llvm::to_vector(llvm::make_pointer_range(block));
  auto schedule = [&](bool hoists) {
    for (Operation *op : order)
      op->moveBefore(&block, block.end());
    for (DotWaitOp wait : block.getOps<DotWaitOp>())
      wait.setPending(0);
    if (hoists)
      hoistIndependentDots(block);
    sinkWaits(block);
  };
  schedule(/*hoists=*/false);
  if (llvm::hasSingleElement(block.getOps<DotWaitOp>()))
    return;
  int least = std::min(getSpareRegisters(block), 0);
  schedule(/*hoists=*/true);
  if (getSpareRegisters(block) < least)
    schedule(/*hoists=*/false);
}

/// Decoding an operand under the last dot keeps all of it in registers. That does not pay if they
/// would spill, or if so many programs share an SM that they overlap each other.
bool mayWaitInNextIteration(scf::ForOp loop) {
  CompileOptions options = getOptions(loop);
  if (!options.isEnabled("prefetch"))
    return false;
  if (loop.getOps<LocalStoreOp>().empty())
    return true;
  int64_t bytes = 0;
  loop->getParentOfType<func::FuncOp>().walk(
      [&](LocalAllocOp buffer) { bytes += buffer.getBytes(); });
  int programs = computeOccupancy(getArchitecture(options).sm, options.numWarps, 0, bytes).programs;
  return getSpareRegisters(*loop.getBody()) >= 0 &&
         (options.numWarps > kWarpsPerGroup || programs < kManyPrograms);
}

struct OverlapDots : impl::OverlapDotsBase<OverlapDots> {
  void runOnOperation() override {
    SmallVector<Block *> blocks;
    getOperation().walk([&](Block *block) {
      if (canSchedule(*block))
        blocks.push_back(block);
    });
    for (Block *block : blocks) {
      // An inner loop may have left a dot in flight.
      if (!canSchedule(*block))
        continue;
      chainDots(*block);
      auto loop = dyn_cast<scf::ForOp>(block->getParentOp());
      if (loop && DotDelayer(loop).run())
        continue;
      reorder(*block);
      if (loop && mayWaitInNextIteration(loop))
        waitInNextIteration(loop);
    }
    if (!blocks.empty())
      eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace ridge::gpu
