// Moves the accumulators of asynchronous dots to tensor memory. The passes before this one plan
// such a dot as `rgpu.async_dot`, with its accumulator as a value.

#include "dialect/gpu/TensorMemory.h"

#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/gpu/planning/SharedBuffers.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_BUDGETTENSORMEMORY
#define GEN_PASS_DEF_USETENSORMEMORY
#include "lib/gpu/Passes.h.inc"

static constexpr int64_t kMinColumns = 32;

static int getLoopDepth(Operation *op) {
  auto loop = op->getParentOfType<LoopLikeOpInterface>();
  return loop ? 1 + getLoopDepth(loop) : 0;
}

/// Each tile starts at a multiple of this many columns, which suits every instruction.
static int64_t countColumns(RankedTensorType tile) {
  constexpr int64_t kAlignment = 16;
  return llvm::alignTo(countTensorMemoryColumns(tile), kAlignment);
}

/// Whether `op`, or an op in it, writes the accumulator that `load` reads.
static bool overwrites(Operation *op, TmemLoadOp load) {
  auto check = [&](Operation *inner) {
    auto store = dyn_cast<TmemStoreOp>(inner);
    auto dot = dyn_cast<Tcgen05MmaOp>(inner);
    bool hits = (store && store.getColumn() == load.getColumn()) ||
                (dot && dot.getColumn() == load.getColumn());
    return hits ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->walk(check).wasInterrupted();
}

/// Keeps in tensor memory each loop-carried value that the body leaves there.
static void promote(scf::ForOp loop) {
  BitVector promoted(loop.getNumResults());
  DenseSet<int64_t> columns;
  for (auto [number, argument] : llvm::enumerate(loop.getRegionIterArgs())) {
    auto load = loop.getYieldedValues()[number].getDefiningOp<TmemLoadOp>();
    if (!load || load->getBlock() != loop.getBody() || !columns.insert(load.getColumn()).second)
      continue;
    promoted.set(number);
    OpBuilder builder(loop);
    TmemStoreOp::create(builder, load.getLoc(), loop.getInitArgs()[number], load.getMemory(),
                        load.getColumn());
    builder.setInsertionPointToStart(loop.getBody());
    loop.getRegionIterArg(number).replaceAllUsesWith(builder.clone(*load)->getResult(0));
    builder.setInsertionPointAfter(loop);
    loop.getResult(number).replaceAllUsesWith(builder.clone(*load)->getResult(0));
  }
  if (promoted.none())
    return;
  loop.getBody()->getTerminator()->eraseOperands(promoted);
  for (int number = promoted.find_last(); number >= 0; number = promoted.find_prev(number)) {
    loop.getBody()->eraseArgument(loop.getNumInductionVars() + number);
    loop.getInitArgsMutable().erase(number);
  }
  IRRewriter(loop.getContext()).eraseOpResults(loop, promoted);
}

/// Moves a load down to its first use, and drops a store that would only put it back.
static void sink(TmemLoadOp load) {
  auto uses = [&](Operation *op) {
    return llvm::any_of(load->getUsers(), [&](Operation *user) { return op->isAncestor(user); });
  };
  while (!load->use_empty()) {
    Operation *next = load->getNextNode();
    while (!uses(next) && !overwrites(next, load))
      next = next->getNextNode();
    load->moveBefore(next);
    auto store = dyn_cast<TmemStoreOp>(next);
    if (!store || store.getValue() != load || store.getColumn() != load.getColumn())
      return;
    store.erase();
  }
}

namespace {

/// Each dot gets columns of its own, unless it goes on with the sum of the one before it.
class Placer {
public:
  explicit Placer(Block &body) : body(body), b(body.getParentOp()->getLoc(), &body, body.begin()) {
    mbarriers = LocalAllocOp::create(b, /*stages=*/1, kMbarrierBytes, kMbarrierBytes, nullptr);
    Value slot = LocalAllocOp::create(b, 1, layout::kWordBytes, layout::kWordBytes, nullptr);
    MbarrierInitOp::create(b, mbarriers, /*global=*/false, /*arrivals=*/1);
    memory = TmemAllocOp::create(b, kMinColumns, slot, mbarriers);
  }

  /// Returns the columns that it allocates.
  int run() {
    SmallVector<AsyncDotOp> dots;
    body.walk([&](Operation *op) {
      if (auto dot = dyn_cast<AsyncDotOp>(op))
        place(dots.emplace_back(dot));
      else if (auto wait = dyn_cast<DotWaitOp>(op))
        place(wait);
    });
    for (AsyncDotOp dot : dots)
      dot.erase();
    memory.setColumns(llvm::PowerOf2Ceil(std::max(numColumns, kMinColumns)));
    b.setInsertionPoint(body.getTerminator());
    TmemFreeOp::create(b, memory);
    MbarrierInvalOp::create(b, mbarriers);

    body.walk(promote);
    SmallVector<TmemLoadOp> loads;
    body.walk([&](TmemLoadOp load) { loads.push_back(load); });
    llvm::for_each(loads, sink);
    return memory.getColumns();
  }

private:
  int64_t reserve(RankedTensorType tile) {
    return std::exchange(numColumns, numColumns + countColumns(tile));
  }

  void place(AsyncDotOp dot) {
    b.setLoc(dot.getLoc());
    b.setInsertionPoint(dot);
    Value sum = dot.getAccumulator();
    bool isZero = matchPattern(sum, m_PosZeroFloat()) || matchPattern(sum, m_Zero());
    auto earlier = sum.getDefiningOp<TmemLoadOp>();
    bool goesOn = earlier && earlier->hasOneUse() && earlier->getBlock() == dot->getBlock();
    int64_t column = columns[dot] = goesOn ? earlier.getColumn() : reserve(dot.getType());
    if (!isZero && !goesOn)
      TmemStoreOp::create(b, sum, memory, column);

    MemDescOp lhs = getMemDesc(dot.getLhs());
    auto tile = lhs ? lhs.getType().getTile() : cast<RankedTensorType>(dot.getLhs().getType());
    IntegerAttr lhsColumn = lhs ? nullptr : b.getI32IntegerAttr(reserve(tile));
    if (!lhs)
      TmemStoreOp::create(b, dot.getLhs(), memory, lhsColumn.getInt());
    Tcgen05MmaOp::create(b, memory, column, lhs ? dot.getLhs() : Value(), lhsColumn,
                         tile.getElementType(), dot.getRhs(), dot.getType(), isZero);
  }

  /// A dot that is in flight over a back edge is loaded here too early, but `promote` then removes
  /// that load, since only the same dot uses it.
  void place(DotWaitOp wait) {
    b.setLoc(wait.getLoc());
    b.setInsertionPoint(wait);
    Tcgen05WaitOp::create(b, wait.getPending(), memory, wait.getBuffers());
    mbarriers.setStages(
        std::max<int64_t>(mbarriers.getStages(), llvm::PowerOf2Ceil(wait.getPending() + 1)));
    wait.replaceAllUsesWith(
        TmemLoadOp::create(b, wait.getType(), memory, findColumn(wait.getValue())).getResult());
    wait.erase();
  }

  int64_t findColumn(Value sum) const {
    if (auto loop = sum.getDefiningOp<scf::ForOp>())
      return findColumn(loop.getYieldedValues()[cast<OpResult>(sum).getResultNumber()]);
    auto load = sum.getDefiningOp<TmemLoadOp>();
    return load ? load.getColumn() : columns.at(sum.getDefiningOp());
  }

  Block &body;
  ImplicitLocOpBuilder b;
  LocalAllocOp mbarriers;
  TmemAllocOp memory;
  int64_t numColumns = 0;
  DenseMap<Operation *, int64_t> columns;
};

struct BudgetTensorMemory : impl::BudgetTensorMemoryBase<BudgetTensorMemory> {
  void runOnOperation() override {
    CompileOptions options = getOptions(getOperation());
    std::multimap<int, DotOp, std::greater<>> byDepth;
    getOperation().walk([&](DotOp dot) {
      if (hasTcgen05(options) && chooseInstruction(dot, options) == DotInstruction::Async)
        byDepth.emplace(getLoopDepth(dot), dot);
    });
    int64_t left = getArchitecture(options).sm.tensorMemoryColumns;
    for (DotOp dot : llvm::make_second_range(byDepth)) {
      int64_t needed = countColumns(dot.getType().clone(Builder(dot).getF32Type()));
      if (!isLoaded(dot.getLhs()))
        needed += countColumns(dot.getLhs().getType());
      if (needed <= left)
        left -= needed;
      else
        dot->setDiscardableAttr(kInRegistersAttrName, UnitAttr::get(&getContext()));
    }
  }
};

struct UseTensorMemory : impl::UseTensorMemoryBase<UseTensorMemory> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!hasTcgen05(getOptions(module)))
      return;
    SetVector<Block *> bodies;
    module.walk([&](AsyncDotOp dot) {
      auto role = dot->getParentOfType<RoleOp>();
      bodies.insert(role ? role.getBody() : &dot->getParentOfType<func::FuncOp>().front());
    });
    for (Block *body : bodies) {
      int columns = std::max(Placer(*body).run(), getTensorMemoryColumns(module));
      module->setDiscardableAttr(GpuDialect::TensorMemoryColumnsAttrHelper::getNameStr(),
                                 Builder(module).getI64IntegerAttr(columns));
      eraseDeadOps(body->getParentOp());
    }
  }
};

} // namespace
} // namespace ridge::gpu
