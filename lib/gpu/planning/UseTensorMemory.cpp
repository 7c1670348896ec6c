// Moves the accumulators of asynchronous dots to tensor memory. The passes before this one plan
// such a dot with its accumulator as a value. So each dot first stores that value and each wait
// loads the result, which is right however the dots share columns, and the needless moves are then
// removed.

#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/LoopCarried.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/gpu/planning/TensorMemoryColumns.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_USETENSORMEMORY
#include "lib/gpu/Passes.h.inc"

namespace {

struct Columns {
  Columns(int64_t begin, int64_t count) : begin(begin), end(begin + count) {}
  Columns(int64_t begin, Type tile)
      : Columns(begin, countTensorMemoryColumns(cast<RankedTensorType>(tile))) {}
  explicit Columns(TmemLoadOp load) : Columns(load.getColumn(), load.getType()) {}
  explicit Columns(TmemStoreOp store) : Columns(store.getColumn(), store.getValue().getType()) {}

  bool overlap(Columns other) const { return begin < other.end && other.begin < end; }

  bool areWrittenBy(Tcgen05MmaOp dot) const {
    int64_t count = 0;
    for (Value scales : dot.getScales())
      count += countScaleColumns(getMemDesc(scales).getType().getTile());
    return overlap({dot.getColumn(), dot.getSum()}) ||
           (count > 0 && overlap({*dot.getOperandColumn(), count}));
  }

  /// Whether `op`, or an op in it, writes any of these columns, or with `orReads` loads one.
  bool areTouchedBy(Operation *op, bool orReads = false) const {
    auto check = [&](Operation *inner) {
      bool hits = TypeSwitch<Operation *, bool>(inner)
                      .Case([&](TmemStoreOp store) { return overlap(Columns(store)); })
                      .Case([&](TmemLoadOp load) { return orReads && overlap(Columns(load)); })
                      .Case([&](Tcgen05MmaOp dot) { return areWrittenBy(dot); })
                      .Default(false);
      return hits ? WalkResult::interrupt() : WalkResult::advance();
    };
    return op->walk(check).wasInterrupted();
  }

  int64_t begin, end;
};

} // namespace

/// The load that gives `value`, if its columns still hold the same at the end of `block`.
static TmemLoadOp findLastLoad(Value value, Block *block) {
  auto load = value.getDefiningOp<TmemLoadOp>();
  bool isLast = load && !load.getStage() && load->getBlock() == block &&
                std::none_of(load->getIterator(), block->end(),
                             [&](Operation &later) { return Columns(load).areTouchedBy(&later); });
  return isLast ? load : nullptr;
}

/// Keeps in tensor memory each value that one side of `branch` leaves there, and that the other
/// passes on unchanged.
static void promote(scf::IfOp branch) {
  BitVector promoted(branch.getNumResults());
  DenseSet<int64_t> columns;
  for (OpResult result : branch.getResults()) {
    std::array yields = {branch.thenYield(), branch.elseYield()};
    unsigned number = result.getResultNumber();
    if (!yields[0].getOperand(number).getDefiningOp<TmemLoadOp>())
      std::swap(yields[0], yields[1]);
    Block *taken = yields[0]->getBlock(), *skipped = yields[1]->getBlock();
    TmemLoadOp load = findLastLoad(yields[0].getOperand(number), taken);
    Value unchanged = yields[1].getOperand(number);
    if (!load || unchanged.getParentBlock() == skipped ||
        llvm::any_of(*skipped, [&](Operation &op) { return Columns(load).areTouchedBy(&op); }) ||
        !columns.insert(load.getColumn()).second)
      continue;
    promoted.set(number);
    OpBuilder builder(branch);
    TmemStoreOp::create(builder, load.getLoc(), unchanged, load.getMemory(), load.getColumn(),
                        /*stage=*/nullptr);
    builder.setInsertionPointToStart(taken);
    replaceAllUsesInRegionWith(unchanged, builder.clone(*load)->getResult(0), *taken->getParent());
    builder.setInsertionPointAfter(branch);
    result.replaceAllUsesWith(builder.clone(*load)->getResult(0));
  }
  if (promoted.none())
    return;
  branch.thenYield()->eraseOperands(promoted);
  branch.elseYield()->eraseOperands(promoted);
  IRRewriter(branch.getContext()).eraseOpResults(branch, promoted);
}

/// Keeps in tensor memory each loop-carried value that the body leaves there.
static void promote(scf::ForOp loop) {
  BitVector promoted(loop.getNumResults());
  DenseSet<int64_t> columns;
  for (auto [number, argument] : llvm::enumerate(loop.getRegionIterArgs())) {
    TmemLoadOp load = findLastLoad(loop.getYieldedValues()[number], loop.getBody());
    if (!load || !columns.insert(load.getColumn()).second)
      continue;
    promoted.set(number);
    OpBuilder builder(loop);
    TmemStoreOp::create(builder, load.getLoc(), loop.getInitArgs()[number], load.getMemory(),
                        load.getColumn(), /*stage=*/nullptr);
    builder.setInsertionPointToStart(loop.getBody());
    loop.getRegionIterArg(number).replaceAllUsesWith(builder.clone(*load)->getResult(0));
    builder.setInsertionPointAfter(loop);
    loop.getResult(number).replaceAllUsesWith(builder.clone(*load)->getResult(0));
  }
  eraseCarried(loop, promoted);
}

/// Moves a load down to its first use, and drops a store that would only put it back.
static void sink(TmemLoadOp load) {
  auto uses = [&](Operation *op) {
    return llvm::any_of(load->getUsers(), [&](Operation *user) { return op->isAncestor(user); });
  };
  while (!load->use_empty()) {
    Operation *next = load->getNextNode();
    while (!uses(next) && !Columns(load).areTouchedBy(next))
      next = next->getNextNode();
    load->moveBefore(next);
    auto store = dyn_cast<TmemStoreOp>(next);
    if (!store || store.getValue() != load || store.getColumn() != load.getColumn())
      return;
    store.erase();
  }
  load.erase();
}

/// The dot with which `loop` first touches the columns of `store`, if that adds to all of them. It
/// may be in an inner loop, if nothing else in the body touches them.
static Tcgen05MmaOp findFirstDot(scf::ForOp loop, TmemStoreOp store) {
  auto users = llvm::make_filter_range(*loop.getBody(), [&](Operation &op) {
    return Columns(store).areTouchedBy(&op, /*orReads=*/true);
  });
  if (users.empty())
    return nullptr;
  if (auto inner = dyn_cast<scf::ForOp>(*users.begin()))
    return llvm::hasSingleElement(users) ? findFirstDot(inner, store) : nullptr;
  auto dot = dyn_cast<Tcgen05MmaOp>(*users.begin());
  return dot && dot.getColumn() == store.getColumn() &&
                 dot.getSum() == store.getValue().getType() &&
                 matchPattern(dot.getAccumulates(), m_One())
             ? dot
             : nullptr;
}

/// Has `loop` carry whether `dot` has run, which is when it accumulates. Returns that after the
/// loop.
static Value carryWhetherRun(scf::ForOp loop, Tcgen05MmaOp dot, Value before) {
  Value hasRun = carry(loop, before).front();
  if (dot->getParentOp() == loop) {
    update(loop, hasRun, dot.getAccumulates());
    dot.getAccumulatesMutable().assign(hasRun);
  } else {
    update(loop, hasRun,
           carryWhetherRun(cast<scf::ForOp>(loop.getBody()->findAncestorOpInBlock(*dot)), dot,
                           hasRun));
  }
  return loop.getResults().back();
}

/// Zeros ahead of a loop are needed only if its dot never runs. Without them, a nest can be
/// flattened, and a tile needs one pass less over its accumulator.
static void deferZeros(TmemStoreOp store) {
  Operation *next = store->getNextNode();
  while (isa<TmemStoreOp>(next) && !Columns(store).areTouchedBy(next))
    next = next->getNextNode();
  auto loop = dyn_cast<scf::ForOp>(next);
  Tcgen05MmaOp dot = loop ? findFirstDot(loop, store) : nullptr;
  if (!dot)
    return;
  ImplicitLocOpBuilder b(store.getLoc(), store);
  Value hasRun = carryWhetherRun(loop, dot, makeInteger(b, b.getI1Type(), 0));
  b.setInsertionPointAfterValue(hasRun);
  store->moveBefore(scf::IfOp::create(b, hasRun, /*withElseRegion=*/true).elseYield());
}

/// The most dots that are in flight at once. Going through the text twice covers the back edges.
static int countInFlight(func::FuncOp kernel) {
  int most = 1;
  kernel.walk([&](Block *block) {
    int count = 0;
    for (int round = 0; round < 2; ++round) {
      for (Operation &op : *block) {
        if (isa<AsyncDotOp>(op))
          most = std::max(most, ++count);
        else if (auto wait = dyn_cast<DotWaitOp>(op))
          count = std::min<int>(count, wait.getPending());
      }
    }
  });
  return most;
}

namespace {

class Placer {
public:
  Placer(func::FuncOp kernel, TmemAllocOp memory)
      : kernel(kernel), memory(memory), b(kernel.getLoc(), kernel.getContext()) {}

  void run() {
    memory.getMbarriers().getDefiningOp<LocalAllocOp>().setStages(
        llvm::PowerOf2Ceil(countInFlight(kernel)));
    SmallVector<std::pair<Operation *, Operation *>> placed;
    kernel.walk([&](Operation *op) {
      if (isa<AsyncDotOp, DotWaitOp>(op))
        placed.emplace_back(op, place(op));
    });
    for (auto [op, load] : placed) {
      op->replaceAllUsesWith(load);
      op->erase();
    }
    kernel.walk([](Operation *op) {
      TypeSwitch<Operation *>(op).Case<scf::ForOp, scf::IfOp>([](auto flow) { promote(flow); });
    });
    SmallVector<TmemLoadOp> sunk;
    kernel.walk([&](TmemLoadOp load) {
      if (!load.getStage())
        sunk.push_back(load);
    });
    llvm::for_each(sunk, sink);

    SmallVector<TmemStoreOp> zeros;
    kernel.walk([&](TmemStoreOp store) {
      if (isZeroTile(store.getValue()) && !store.getStage())
        zeros.push_back(store);
    });
    llvm::for_each(zeros, deferZeros);
    eraseDeadOps(kernel);
  }

private:
  /// A result that is still in flight is loaded too early here. But only the next dot on the same
  /// columns can use it, and that needs no load.
  TmemLoadOp place(Operation *op) {
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    if (auto wait = dyn_cast<DotWaitOp>(op))
      Tcgen05WaitOp::create(b, wait.getPending(), memory, wait.getBuffers());
    else
      start(cast<AsyncDotOp>(op));
    Value result = op->getResult(0);
    return TmemLoadOp::create(b, result.getType(), memory, findColumn(result), /*stage=*/nullptr,
                              ValueRange());
  }

  void start(AsyncDotOp dot) {
    int column = getColumns(dot).front(), operandColumn = getColumns(dot).back();
    bool accumulates = !isZeroTile(dot.getAccumulator());
    if (!getMemDesc(dot.getLhs()))
      TmemStoreOp::create(b, dot.getLhs(), memory, operandColumn, /*stage=*/nullptr);
    if (accumulates)
      TmemStoreOp::create(b, dot.getAccumulator(), memory, column, /*stage=*/nullptr);
    createTcgen05Mma(b, dot, memory, column, operandColumn,
                     makeInteger(b, b.getI1Type(), accumulates));
  }

  static int findColumn(Value sum) {
    if (auto argument = dyn_cast<BlockArgument>(sum))
      sum = cast<scf::ForOp>(argument.getOwner()->getParentOp()).getTiedLoopResult(argument);
    if (auto loop = sum.getDefiningOp<scf::ForOp>())
      return findColumn(loop.getYieldedValues()[cast<OpResult>(sum).getResultNumber()]);
    auto wait = sum.getDefiningOp<DotWaitOp>();
    return wait ? findColumn(wait.getValue()) : getColumns(sum.getDefiningOp<AsyncDotOp>()).front();
  }

  func::FuncOp kernel;
  TmemAllocOp memory;
  ImplicitLocOpBuilder b;
};

struct UseTensorMemory : impl::UseTensorMemoryBase<UseTensorMemory> {
  void runOnOperation() override {
    if (auto allocations = getOperation().getOps<TmemAllocOp>(); !allocations.empty())
      Placer(getOperation(), *allocations.begin()).run();
  }
};

} // namespace
} // namespace ridge::gpu
