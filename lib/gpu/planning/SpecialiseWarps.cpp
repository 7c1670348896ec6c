// Warp specialisation. The kernel becomes the role of the *consumers*, in which the loads of the
// marked loops are replaced by waits on rings (see Rings.h). A *producer* repeats as much of the
// kernel as it takes to find those loads' addresses, and copies the tiles.

#include "dialect/ridge/LoopHints.h"
#include "lib/analysis/Access.h"
#include "lib/analysis/Nesting.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AllocateShared.h"
#include "lib/gpu/planning/LoopCarried.h"
#include "lib/gpu/planning/Rings.h"
#include "lib/gpu/planning/SharedBuffers.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_SPECIALISEWARPS
#include "lib/gpu/Passes.h.inc"

/// Whether `load` may run at the start of the kernel: nothing that can come before it, or before
/// one of its later iterations, is ordered with it.
static bool mayRunAhead(func::FuncOp kernel, LoadOp load) {
  Operation *last = kernel.front().findAncestorOpInBlock(*load);
  return llvm::all_of(llvm::make_range(kernel.front().begin(), std::next(last->getIterator())),
                      [&](Operation &op) { return mayReadEarly(&op, load, getTracer(kernel)); });
}

/// The consumers' barriers leave the producer out, which hand-written PTX cannot know. And around
/// a call ptxas does not move registers between warps.
static StringRef findObstacle(func::FuncOp kernel) {
  StringRef obstacle;
  bool trapsInstead = hasWgmma(getOptions(kernel)) && containsOp<AsyncDotOp>(kernel);
  kernel.walk([&](Operation *op) {
    if (isa<PrintOp>(op) || (isa<AssertOp>(op) && !trapsInstead))
      obstacle = "the kernel prints, or may print a failed assertion";
    else if (isa<InlineAsmOp>(op) && !isMemoryEffectFree(op))
      obstacle = "the kernel has inline assembly that is not pure";
  });
  return obstacle;
}

/// Whether two copies of `op` may round differently: a sum's order follows the number of warps, and
/// a product may be fused in one copy only.
static bool roundsFreely(Operation *op) {
  bool combines = isa<ReduceOp, ScanOp>(op);
  auto isProduct = [](Value term) { return term.getDefiningOp<arith::MulFOp>() != nullptr; };
  auto check = [&](Operation *part) {
    bool does = combines ? isa<arith::AddFOp, arith::MulFOp>(part)
                         : isa<arith::AddFOp, arith::SubFOp>(part) &&
                               llvm::any_of(part->getOperands(), isProduct);
    return does ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->walk(check).wasInterrupted();
}

/// The ops of the loop's body that read the buffer of `asyncLoad` or wait for a dot that does.
static SmallVector<Operation *> findReaders(scf::ForOp loop, AsyncLoad asyncLoad) {
  SmallVector<Operation *> readers;
  auto add = [&](Operation *op) { readers.push_back(loop.getBody()->findAncestorOpInBlock(*op)); };
  for (Operation *user : asyncLoad.memDesc.getBuffer().getUsers()) {
    if (!loop->isAncestor(user))
      continue;
    if (isa<MemDescOp>(user))
      llvm::for_each(user->getUsers(), add);
    else if (isa<DotWaitOp>(user))
      add(user);
  }
  return readers;
}

static bool isBefore(Operation *one, Operation *other) { return one->isBeforeInBlock(other); }

/// The first and the last op of the loop's body that need any of these loads.
static std::pair<Operation *, Operation *> findReaders(scf::ForOp loop, ArrayRef<AsyncLoad> loads) {
  SmallVector<Operation *> readers;
  for (const AsyncLoad &asyncLoad : loads)
    readers.append(findReaders(loop, asyncLoad));
  return {*llvm::min_element(readers, isBefore), *llvm::max_element(readers, isBefore)};
}

namespace {

class Specialiser {
public:
  Specialiser(func::FuncOp kernel, const CompileOptions &options)
      : kernel(kernel), options(options), written(getWrittenParameters(kernel, getTracer(kernel))) {
  }

  /// Takes the loop on, or returns why not.
  StringRef add(scf::ForOp loop) {
    if (getNumStages(loop, options) < 2)
      return "make num_stages at least 2";
    SmallVector<AsyncLoad, 2> loads = selectProducedLoads(loop, options);
    if (loads.empty())
      return "none of its loads can be copied ahead";
    auto ops = llvm::map_to_vector(loads, [](AsyncLoad asyncLoad) { return asyncLoad.load; });
    if (!llvm::all_of(ops, [&](LoadOp load) { return mayRunAhead(kernel, load); }))
      return "the kernel may write what the loop reads, or synchronises before it ends";
    // Both roles must read the same values, or they would disagree on how many tiles there are.
    auto mayRepeat = [&](Operation *op) {
      auto load = dyn_cast<LoadOp>(op);
      return load ? !load.getIsVolatile() &&
                        !written.anyCommon(getTracer(kernel)(load.getAddress())) &&
                        mayRunAhead(kernel, load)
                  : isMemoryEffectFree(op) && !roundsFreely(op);
    };
    if (!slice.add(llvm::to_vector_of<Operation *>(ops), mayRepeat))
      return "its bounds or addresses depend on a dot, a sum of floats, or memory that the kernel "
             "writes";
    for (AsyncLoad &asyncLoad : loads)
      asyncLoad = redirectToShared(asyncLoad, options);
    loops.push_back({loop, groupByFirstReader(loop, loads)});
    return "";
  }

  void run() {
    if (loops.empty())
      return;
    Block &body = kernel.front();
    ImplicitLocOpBuilder b(kernel.getLoc(), body.getTerminator());
    int numWarps = countProducerWarps(loops);
    auto producer = RoleOp::create(b, options.numWarps, numWarps);
    auto consumers = RoleOp::create(b, 0, options.numWarps);
    consumers.getBody()->getOperations().splice(consumers.getBody()->begin(), body.getOperations(),
                                                body.begin(), producer->getIterator());
    b.setInsertionPoint(producer);
    for (FedLoop &fed : loops)
      assignRings(b, fed, numWarps);
    buildProducer(producer, *consumers.getBody(), slice, loops);
    llvm::for_each(loops, [&](FedLoop &fed) { consume(fed); });
    eraseDeadOps(consumers);
  }

private:
  static SmallVector<LoadGroup, 2> groupByFirstReader(scf::ForOp loop, ArrayRef<AsyncLoad> loads) {
    std::map<Operation *, LoadGroup, decltype(&isBefore)> groups(isBefore);
    for (const AsyncLoad &asyncLoad : loads)
      groups[findReaders(loop, ArrayRef(asyncLoad)).first].loads.push_back(asyncLoad);
    return llvm::to_vector<2>(llvm::make_second_range(groups));
  }

  static bool canShareRing(const LoadGroup &owner, const LoadGroup &group, int stages) {
    return llvm::all_of_zip(owner.loads, group.loads, [&](AsyncLoad one, AsyncLoad other) {
      LocalAllocOp made = one.memDesc.getAlloc(), needed = other.memDesc.getAlloc();
      return LoadGroup::isBoxed(one) == LoadGroup::isBoxed(other) &&
             std::cmp_equal(made.getStages(), stages) &&
             made.getStageBytes() == needed.getStageBytes() &&
             made.getAlignment() == needed.getAlignment();
    });
  }

  /// Gives each group the ring of an earlier loop if one fits, and else a new one.
  void assignRings(ImplicitLocOpBuilder &b, FedLoop &fed, int producerWarps) {
    int stages = getNumStages(fed.loop, options);
    auto makeMbarriers = [&](int arrivals) {
      Value mbarriers = LocalAllocOp::create(b, stages, kMbarrierBytes, kMbarrierBytes, nullptr);
      MbarrierInitOp::create(b, mbarriers, /*global=*/false, arrivals);
      return mbarriers;
    };
    SmallVector<const LoadGroup *> free = owners;
    for (LoadGroup &group : fed.groups) {
      auto *owner = llvm::find_if(
          free, [&](const LoadGroup *other) { return canShareRing(*other, group, stages); });
      if (owner != free.end()) {
        for (auto [made, needed] : llvm::zip_equal((*owner)->loads, group.loads))
          needed.memDesc.getBuffer().replaceAllUsesWith(MemDescOp(made.memDesc).getBuffer());
        std::tie(group.full, group.empty) = std::tie((*owner)->full, (*owner)->empty);
        free.erase(owner);
        continue;
      }
      for (AsyncLoad asyncLoad : group.loads) {
        asyncLoad.memDesc.getAlloc().setStages(stages);
        asyncLoad.memDesc.getAlloc()->moveBefore(&*b.getInsertionPoint());
      }
      int threads = producerWarps > 1 ? producerWarps * getThreadBlock(options).warpSize : 0;
      group.full = makeMbarriers(threads + group.usesTma());
      group.empty = makeMbarriers(options.numWarps);
      owners.push_back(&group);
    }
  }

  /// Waits for a group's stage before its first reader, and returns the stage.
  static Value acquire(scf::ForOp loop, const LoadGroup &group) {
    SmallVector<Value> buffers, fromCpAsync;
    for (AsyncLoad asyncLoad : group.loads) {
      buffers.push_back(asyncLoad.memDesc.getBuffer());
      if (!asyncLoad.box)
        fromCpAsync.push_back(buffers.back());
    }
    Operation *first = findReaders(loop, group.loads).first;
    ImplicitLocOpBuilder b(first->getLoc(), first);
    auto wait = RingWaitOp::create(b, group.full, fromCpAsync, /*startsOpen=*/false);
    SmallVector<MemDescOp> memDescs;
    loop.walk([&](MemDescOp memDesc) { memDescs.push_back(memDesc); });
    for (MemDescOp memDesc : memDescs) {
      if (!llvm::is_contained(buffers, memDesc.getBuffer()))
        continue;
      memDesc.getStageMutable().assign(wait);
      if (isBefore(loop.getBody()->findAncestorOpInBlock(*memDesc), wait))
        memDesc->moveBefore(first);
    }
    return wait;
  }

  /// A dot that stays in flight over the back edge gives its stage back one iteration later.
  void consume(FedLoop &fed) const {
    scf::ForOp &loop = fed.loop;
    SmallVector<DotWaitOp> deferred;
    if (options.isEnabled("prefetch"))
      deferred = findDeferrableWaits(
          loop, [&](Value buffer) { return loop.isDefinedOutsideOfLoop(buffer); });
    ImplicitLocOpBuilder after(loop.getLoc(), loop->getNextNode());
    deferWaits(loop, deferred, after);
    for (const LoadGroup &group : fed.groups) {
      Value stage = acquire(loop, group);
      Operation *last = findReaders(loop, group.loads).second;
      auto isInFlight = [](AsyncLoad asyncLoad) {
        return llvm::any_of(asyncLoad.memDesc.getBuffer().getUsers(), llvm::IsaPred<DotWaitOp>);
      };
      if (deferred.empty() || llvm::none_of(group.loads, isInFlight)) {
        ImplicitLocOpBuilder b(last->getLoc(), last->getNextNode());
        MbarrierArriveOp::create(b, group.empty, stage, /*enabled=*/nullptr);
        continue;
      }
      releaseInNextIteration(loop, group.empty, stage, last->getNextNode(), after);
    }
  }

  func::FuncOp kernel;
  const CompileOptions &options;
  llvm::SmallBitVector written;
  KernelSlice slice;
  SmallVector<FedLoop, 2> loops;
  /// The first group of each ring.
  SmallVector<const LoadGroup *> owners;
};

struct SpecialiseWarps : impl::SpecialiseWarpsBase<SpecialiseWarps> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      if (loop->removeDiscardableAttr(kWarpSpecialize.attribute))
        loops.push_back(loop);
    });
    if (loops.empty())
      return;
    if (failed(checkLayouts(getOperation())))
      return signalPassFailure();
    CompileOptions options = getOptions(getOperation());
    Location first = loops.front().getLoc();
    if (changeIfItFits(getOperation(), [&] { specialise(loops, options); }))
      return;
    remark(first, "its stages would not fit in shared memory; lower num_stages");
    getOperation().walk([](scf::ForOp loop) { loop->removeDiscardableAttr(kFlatten.attribute); });
  }

  static void remark(Location loc, StringRef obstacle) {
    emitRemark(loc) << "this loop gets no producer warps: " << obstacle;
  }

  void specialise(ArrayRef<scf::ForOp> loops, const CompileOptions &options) {
    Specialiser specialiser(getOperation(), options);
    StringRef general = findObstacle(getOperation());
    for (scf::ForOp loop : loops) {
      StringRef obstacle = general.empty() ? specialiser.add(loop) : general;
      if (obstacle.empty())
        continue;
      remark(loop.getLoc(), obstacle);
      // Flattening would now come after the pipeliner, and gain nothing.
      for (Operation *outer = loop; outer != getOperation(); outer = outer->getParentOp())
        outer->removeDiscardableAttr(kFlatten.attribute);
    }
    specialiser.run();
  }
};

} // namespace
} // namespace ridge::gpu
