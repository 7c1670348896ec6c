// Loop flattening. A loop over tiles and the loop inside it become one, which carries both
// induction variables. What followed the inner loop runs under a branch in each tile's last
// iteration, and a second branch, which writes nothing, prepares the next tile. So the addresses of
// any later iteration can be computed ahead, and a software pipeline runs on across tiles.

#include "dialect/ridge/LoopHints.h"
#include "lib/gpu/Backend.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AsyncLoads.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/Support/Threading.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_FLATTENLOOPS
#include "lib/gpu/Passes.h.inc"

using arith::CmpIPredicate;

/// The next value of the induction variable may overflow, but the distance to the bound cannot.
static Value isLast(ImplicitLocOpBuilder &b, scf::ForOp loop, Value inductionVar) {
  return arith::CmpIOp::create(b, CmpIPredicate::ule,
                               arith::SubIOp::create(b, loop.getUpperBound(), inductionVar),
                               loop.getStep());
}

/// In 64 bits, for a loop that is entered.
static Value countIterations(ImplicitLocOpBuilder &b, scf::ForOp loop) {
  Value span = arith::SubIOp::create(b, loop.getUpperBound(), loop.getLowerBound());
  Value one = makeInteger(b, span.getType(), 1);
  Value later = b.createOrFold<arith::DivUIOp>(arith::SubIOp::create(b, span, one), loop.getStep());
  Value count = arith::AddIOp::create(b, later, one);
  return count.getType().isInteger(64) ? count : arith::ExtUIOp::create(b, b.getI64Type(), count);
}

/// An op that has been given shared memory is tied to its place by that, and by the barriers.
static bool mayMove(Operation &op) {
  auto check = [](Operation *part) {
    return part->hasAttr(kScratchAttrName) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return isMemoryEffectFree(&op) && !op.walk(check).wasInterrupted();
}

static bool isInFlight(Value sum) {
  auto wait = sum.getDefiningOp<DotWaitOp>();
  return wait ? wait.getPending() > 0 : sum.getDefiningOp<AsyncDotOp>() != nullptr;
}

static SmallVector<Value> lookUp(const IRMapping &mapping, ValueRange values) {
  return llvm::map_to_vector(values, [&](Value value) { return mapping.lookupOrDefault(value); });
}

namespace {

class Flattener {
public:
  explicit Flattener(scf::ForOp outer) : outer(outer) {}

  /// Returns what keeps the nest from being flattened, or nothing.
  StringRef match() {
    int loops = 0;
    outer.getBody()->walk([&](LoopLikeOpInterface) { ++loops; });
    if (loops != 1 || outer.getOps<scf::ForOp>().empty())
      return "it must hold one `for` loop, and that not under an `if`";
    inner = *outer.getOps<scf::ForOp>().begin();
    moveLoopInvariantCode(
        &outer.getRegion(),
        [&](Value value, Region *) { return outer.isDefinedOutsideOfLoop(value); },
        [](Operation *op, Region *) { return isPure(op) && mayMove(*op); },
        [&](Operation *op, Region *) { outer.moveOutOfLoop(op); });
    if (!llvm::all_of(inner->getOperands().take_front(inner.getNumControlOperands()),
                      [&](Value bound) { return outer.isDefinedOutsideOfLoop(bound); }))
      return "the bounds of the inner loop change from one tile to the next";
    // Consumers gain nothing by loading an index early, and their barriers are already in place.
    auto mayRepeat = [&](Operation &op) {
      auto index = dyn_cast<LoadOp>(op);
      return index ? !hasTileShape(index.getType()) && !outer->getParentOfType<RoleOp>() &&
                         mayReadEarly(outer, index)
                   : mayMove(op);
    };
    if (!llvm::all_of(getHead(), mayRepeat))
      return "ahead of the inner loop it loads a tile, or accesses memory that it may write";

    for (auto [initial, next] : llvm::zip_equal(inner.getInitArgs(), inner.getYieldedValues()))
      if (isInFlight(next) && !outer.isDefinedOutsideOfLoop(initial))
        return "ptxas would serialise a `wgmma` whose accumulator starts from a computed value";

    getUsedValuesDefinedAbove(inner.getRegion(), ofTile);
    ofTile.remove_if([&](Value value) { return outer.isDefinedOutsideOfLoop(value); });
    if (llvm::any_of(ofTile.getArrayRef(),
                     [](Value value) { return isa<ViewType, MemDescType>(value.getType()); }))
      return "the inner loop accesses the same tile in each iteration";
    return dependsOnEarlierTiles() ? "the inner loop starts from a value of the previous tile" : "";
  }

  /// The nest stays, without its inner loop, for the case that this is never entered.
  void run() {
    ImplicitLocOpBuilder b(outer.getLoc(), outer);
    Value hasWork = arith::AndIOp::create(b, isEntered(b, outer), isEntered(b, inner));
    auto branch = scf::IfOp::create(b, outer.getResultTypes(), hasWork, /*addThenBlock=*/true,
                                    /*addElseBlock=*/true);
    outer->replaceAllUsesWith(branch);
    b.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(b, buildLoop(b).getResults().take_front(outer.getNumResults()));

    b.setInsertionPointToStart(branch.elseBlock());
    outer->moveBefore(scf::YieldOp::create(b, outer.getResults()));
    inner->replaceAllUsesWith(inner.getInitArgs());
    inner.erase();
    outer.getBody()->getTerminator()->setLoc(outer.getLoc());
  }

  llvm::iterator_range<Block::iterator> getHead() {
    return {outer.getBody()->begin(), inner->getIterator()};
  }

private:
  bool dependsOnEarlierTiles() {
    SetVector<Value> needed = ofTile;
    needed.insert_range(inner.getInitArgs());
    for (size_t next = 0; next < needed.size(); ++next) {
      Operation *op = needed[next].getDefiningOp();
      if (!op || op->getParentOp() != outer)
        continue;
      needed.insert_range(op->getOperands());
      getUsedValuesDefinedAbove(op->getRegions(), needed);
    }
    return llvm::any_of(outer.getRegionIterArgs(),
                        [&](Value carried) { return needed.contains(carried); });
  }

  IRMapping cloneHead(OpBuilder &b, Value tile, ValueRange carried) {
    IRMapping mapping;
    mapping.map(outer.getInductionVar(), tile);
    mapping.map(outer.getRegionIterArgs(), carried);
    for (Operation &op : getHead())
      b.clone(op, mapping);
    return mapping;
  }

  /// The loop carries the outer loop's values, the inner loop's, those of the tile, and then the
  /// two induction variables.
  scf::ForOp buildLoop(ImplicitLocOpBuilder &b) {
    IRMapping first = cloneHead(b, outer.getLowerBound(), outer.getInitArgs());
    SmallVector<Value> initial = outer.getInitArgs();
    initial.append(lookUp(first, inner.getInitArgs()));
    initial.append(lookUp(first, ofTile.getArrayRef()));
    initial.append({outer.getLowerBound(), inner.getLowerBound()});
    Value count = arith::MulIOp::create(b, countIterations(b, outer), countIterations(b, inner));
    auto loop =
        scf::ForOp::create(b, inner.getLoc(), makeInteger(b, count.getType(), 0), count,
                           makeInteger(b, count.getType(), 1), initial,
                           [&](OpBuilder &within, Location loc, Value, ValueRange variables) {
                             ImplicitLocOpBuilder body(loc, within);
                             scf::YieldOp::create(body, inner.getBody()->getTerminator()->getLoc(),
                                                  buildBody(body, variables));
                           });
    loop->setDiscardableAttrs(inner->getDiscardableAttrDictionary());
    // ptxas cannot tell that the last iteration has waited in its epilogue.
    for (auto [number, sum] : llvm::enumerate(inner.getYieldedValues()))
      if (isInFlight(sum))
        DotWaitOp::create(b, 0, loop.getResult(outer.getNumResults() + number), ValueRange());
    return loop;
  }

  SmallVector<Value> buildBody(ImplicitLocOpBuilder &b, ValueRange variables) {
    ValueRange carried = variables.take_front(outer.getNumResults());
    ValueRange current = variables.drop_back(2).take_back(ofTile.size());
    Value tile = variables.drop_back().back(), step = variables.back();
    IRMapping mapping;
    mapping.map(inner.getInductionVar(), step);
    mapping.map(inner.getRegionIterArgs(), variables.slice(carried.size(), inner.getNumResults()));
    mapping.map(ofTile, current);
    for (Operation &op : inner.getBody()->without_terminator())
      b.clone(op, mapping);
    SmallVector<Value> sums = lookUp(mapping, inner.getYieldedValues());

    // A tile that starts from the same value each time is reset at the end of the epilogue, so that
    // the common path leaves an accumulator alone.
    Value ends = isLast(b, inner, step);
    SmallVector<unsigned> reset, prepared;
    SmallVector<Value> next = sums;
    for (auto [number, initial] : llvm::enumerate(inner.getInitArgs())) {
      if (!outer.isDefinedOutsideOfLoop(initial))
        prepared.push_back(number);
      else if (isa<ShapedType>(initial.getType()))
        reset.push_back(number);
      else
        next[number] = arith::SelectOp::create(b, ends, initial, sums[number]);
    }
    // Gives `values` and some of the inner loop's from `build` if `condition` holds.
    auto choose = [&](Value condition, SmallVector<Value> values, ArrayRef<unsigned> numbers,
                      Location end,
                      function_ref<SmallVector<Value>(OpBuilder &, IRMapping &)> build) {
      size_t count = values.size();
      for (unsigned number : numbers)
        values.push_back(sums[number]);
      auto taken = [&](OpBuilder &within, Location) {
        IRMapping head;
        SmallVector<Value> results = build(within, head);
        for (unsigned number : numbers)
          results.push_back(head.lookupOrDefault(inner.getInitArgs()[number]));
        scf::YieldOp::create(within, end, results);
      };
      auto branch = scf::IfOp::create(b, condition, taken, [&](OpBuilder &within, Location loc) {
        scf::YieldOp::create(within, loc, values);
      });
      for (auto [number, result] : llvm::zip_equal(numbers, branch.getResults().drop_front(count)))
        next[number] = result;
      return SmallVector<Value>(branch.getResults().take_front(count));
    };

    Operation *yield = outer.getBody()->getTerminator();
    SmallVector<Value> results =
        choose(ends, carried, reset, yield->getLoc(), [&](OpBuilder &within, IRMapping &head) {
          head = cloneHead(within, tile, carried);
          head.map(inner.getResults(), sums);
          for (Operation *op = inner->getNextNode(); op != yield; op = op->getNextNode())
            within.clone(*op, head);
          return lookUp(head, yield->getOperands());
        });
    Value nextTile = arith::AddIOp::create(b, tile, outer.getStep());
    Value goesOn =
        arith::SelectOp::create(b, isLast(b, outer, tile), makeInteger(b, ends.getType(), 0), ends);
    SmallVector<Value> ofNextTile =
        choose(goesOn, current, prepared, b.getLoc(), [&](OpBuilder &within, IRMapping &head) {
          head = cloneHead(within, nextTile, carried);
          return lookUp(head, ofTile.getArrayRef());
        });
    results.append(next);
    results.append(ofNextTile);
    results.push_back(arith::SelectOp::create(b, ends, nextTile, tile));
    results.push_back(arith::SelectOp::create(b, ends, inner.getLowerBound(),
                                              arith::AddIOp::create(b, step, inner.getStep())));
    return results;
  }

  scf::ForOp outer, inner;
  /// What the outer loop computes for the body of the inner one.
  SetVector<Value> ofTile;
};

/// A planned copy of the kernel; null if planning fails.
OwningOpRef<ModuleOp> plan(func::FuncOp kernel, ModuleOp module) {
  OwningOpRef<ModuleOp> trial = ModuleOp::create(kernel.getLoc());
  (*trial)->setAttrs(module->getAttrDictionary());
  trial->push_back(kernel.clone());
  // A handler serves the whole context, whose other threads may be reporting on other functions.
  ScopedDiagnosticHandler silence(kernel.getContext(), [own = llvm::get_threadid()](Diagnostic &) {
    return success(llvm::get_threadid() == own);
  });
  PassManager passes(kernel.getContext());
  passes.enableVerifier(false);
  buildPlanningPipeline(passes, getOptions(module));
  return failed(passes.run(*trial)) ? nullptr : std::move(trial);
}

int countAsyncCopies(ModuleOp planned) {
  int count = 0;
  planned.walk([&](Operation *op) {
    auto load = dyn_cast<TmaLoadOp>(op);
    count += load ? load.getMemDescs().size() : isa<AsyncCopyOp, TmaGatherOp>(op);
  });
  return count;
}

/// Returns what the flattened `kernel` has lost, if anything. In a nest the epilogue can use the
/// memory of the multi-buffers, but in one loop it cannot. And what is loaded for each tile, such
/// as a pointer, may keep one loop's loads from being copied ahead, which only the `nest` can show.
StringRef findLoss(func::FuncOp kernel, func::FuncOp nest) {
  auto module = kernel->getParentOfType<ModuleOp>();
  CompileOptions options = getOptions(module);
  OwningOpRef<ModuleOp> trial = plan(kernel, module);
  if (!trial)
    return "";
  auto getFewestStages = [&](Operation *root) {
    int fewest = INT_MAX;
    root->walk([&](scf::ForOp loop) { fewest = std::min(fewest, getNumStages(loop, options)); });
    return fewest;
  };
  if (getSharedBytes(*trial) > getArchitecture(options).sm.maxSharedBytesPerProgram ||
      (getFewestStages(*trial) < getFewestStages(kernel) && !mayTakeFewerStages(kernel)))
    return "the epilogue's shared memory would not fit beside the stages";
  OwningOpRef<ModuleOp> other = nest ? plan(nest, module) : nullptr;
  return other && countAsyncCopies(*trial) < countAsyncCopies(*other)
             ? "what it loads for each tile would keep the inner loop from being pipelined"
             : "";
}

struct FlattenLoops : impl::FlattenLoopsBase<FlattenLoops> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) {
      // Where a producer may come, it needs the nest as it is.
      bool waits = false;
      loop.walk([&](scf::ForOp nested) { waits |= kWarpSpecialize.isOn(nested); });
      if (kFlatten.isOn(loop) && !waits)
        loops.push_back(loop);
    });
    if (loops.empty())
      return;
    for (scf::ForOp loop : loops)
      loop->removeDiscardableAttr(kFlatten.attribute);
    // Consumers come here with their shared memory allocated, and their pipeline full already.
    func::FuncOp kernel = getOperation();
    bool isPlanned = countRoleWarps(kernel) > 0;
    OwningOpRef<func::FuncOp> before = isPlanned ? nullptr : kernel.clone();
    std::optional<Location> flattened;
    bool loadsForTiles = false;
    for (scf::ForOp loop : loops) {
      Flattener flattener(loop);
      if (StringRef obstacle = flattener.match(); obstacle.empty()) {
        flattened = loop.getLoc();
        loadsForTiles |= llvm::any_of(flattener.getHead(), llvm::IsaPred<LoadOp>);
        flattener.run();
      } else if (!isPlanned) {
        emitRemark(loop.getLoc()) << "flatten has no effect: " << obstacle;
      }
    }
    eraseDeadOps(kernel);
    if (!flattened || isPlanned)
      return;
    if (StringRef loss = findLoss(kernel, loadsForTiles ? *before : nullptr); !loss.empty()) {
      kernel.getBody().takeBody(before->getBody());
      emitRemark(*flattened) << "flatten has no effect: " << loss;
    }
  }
};

} // namespace
} // namespace ridge::gpu
