// Gives a program with tall dots a cluster of two blocks, each with half of the rows, and one with
// wide dots the same for the columns. Both compute all the scalars, and so take the same way
// through the kernel, which a pair's dots rely on.

#include "dialect/ridge/DotAttributes.h"
#include "lib/analysis/Access.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/DotInstructions.h"
#include "lib/gpu/planning/Halves.h"
#include "lib/gpu/planning/KernelSlice.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_SPLITPROGRAMS
#include "lib/gpu/Passes.h.inc"

static constexpr int kParts = kBlocksOfSplitProgram;
/// Each half fills the tensor cores of an SM.
static constexpr int64_t kMinRows = 256, kMinColumns = 512;
/// What one instruction of a pair spans.
static constexpr int64_t kMinPairColumns = 32, kMaxPairColumns = 256;

template <typename Op>
static SmallVector<Op> collect(func::FuncOp kernel) {
  SmallVector<Op> ops;
  kernel.walk([&](Op op) { ops.push_back(op); });
  return ops;
}

static SmallVector<Operation *> collectWrites(func::FuncOp kernel) {
  return llvm::filter_to_vector(collect<Operation *>(kernel), llvm::IsaPred<StoreOp, AtomicRMWOp>);
}

/// An atomic may only add a result to memory, as in split K. One that signals to other programs
/// would do so for its own block alone.
static bool onlyMovesData(func::FuncOp kernel) {
  return llvm::all_of(collect<Operation *>(kernel), [&](Operation *op) {
    if (auto load = dyn_cast<LoadOp>(op))
      return !load.getIsVolatile();
    if (auto atomic = dyn_cast<AtomicRMWOp>(op))
      return atomic->use_empty() && (atomic.getOrder() == MemoryOrder::Relaxed ||
                                     (isa<FloatType>(getElementTypeOrSelf(atomic.getType())) &&
                                      collectWrites(kernel).size() == 1));
    return isa<StoreOp>(op) || op->getNumRegions() > 0 || isMemoryEffectFree(op);
  });
}

/// The threads of one block would need a barrier between these two accesses, and two blocks have
/// none.
static bool needOrder(Operation *one, Operation *other) {
  Value first = one->getOperand(0), second = other->getOperand(0);
  if (one == other || !getOrigins(first).anyCommon(getOrigins(second)))
    return false;
  return isa<AtomicRMWOp>(one) || isa<AtomicRMWOp>(other) ||
         (one->getName() != other->getName() && first != second);
}

static bool areBlocksIndependent(func::FuncOp kernel) {
  SmallVector<Operation *> writes = collectWrites(kernel);
  return llvm::none_of(collect<Operation *>(kernel), [&](Operation *op) {
    return Access::of(op) &&
           llvm::any_of(writes, [&](Operation *write) { return needOrder(op, write); });
  });
}

/// Erases the tiles that no write needs. A loop passes those that it carried on unchanged.
static void sweep(func::FuncOp kernel) {
  KernelSlice live;
  live.add(collectWrites(kernel), [](Operation *) { return true; });
  kernel.walk([&](scf::ForOp loop) {
    for (BlockArgument variable : loop.getRegionIterArgs())
      if (!live.needs(variable))
        loop.getTiedLoopYieldedValue(variable)->set(variable);
  });
  RewritePatternSet patterns(kernel.getContext());
  scf::ForOp::getCanonicalizationPatterns(patterns, kernel.getContext());
  scf::IfOp::getCanonicalizationPatterns(patterns, kernel.getContext());
  (void)applyPatternsGreedily(kernel, std::move(patterns),
                              GreedyRewriteConfig().enableFolding(false).enableConstantCSE(false));
}

template <typename Op>
static int64_t countElements(func::FuncOp kernel) {
  int64_t count = 0;
  kernel.walk([&](Op op) { count += llvm::product_of(getShape(op.getType())); });
  return count;
}

/// Keeps `change` if it succeeds, and leaves fewer elements in the results of `Costly` ops. It does
/// not if their whole tiles are still needed.
template <typename Costly>
static bool tryHalves(func::FuncOp kernel, bool splitsColumns,
                      function_ref<bool(Halves &)> change) {
  OwningOpRef<func::FuncOp> before = kernel.clone();
  auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  Value block = ProgramIdOp::create(b, b.getI32Type(), 0);
  Halves halves(arith::RemUIOp::create(b, block, makeInteger(b, block.getType(), kParts)),
                splitsColumns);
  bool isDone = change(halves);
  isDone &= halves.finish();
  if (isDone)
    sweep(kernel);
  if (isDone && countElements<Costly>(kernel) < countElements<Costly>(*before) &&
      areBlocksIndependent(kernel))
    return true;
  kernel.getBody().dropAllReferences();
  kernel.getBody().takeBody(before->getBody());
  return false;
}

/// Halves the first axis of each write that is `size` long, or with `prefersLast` its last: a
/// square tile may be stored as it is, or transposed.
static bool splitWrites(func::FuncOp kernel, int64_t size, bool splitsColumns, bool prefersLast) {
  auto ids = llvm::filter_to_vector(collect<Operation *>(kernel), [](Operation *op) {
    return TypeSwitch<Operation *, bool>(op)
        .Case<ProgramIdOp, NumProgramsOp>([](auto id) { return id.getAxis() == 0; })
        .Default(false);
  });
  return tryHalves<DotOp>(kernel, splitsColumns, [&](Halves &halves) {
    for (Operation *id : ids) {
      ImplicitLocOpBuilder b(id->getLoc(), id->getNextNode());
      Value blocks = id->getResult(0);
      auto programs = arith::DivUIOp::create(b, blocks, makeInteger(b, blocks.getType(), kParts));
      blocks.replaceAllUsesExcept(programs, programs);
    }
    for (Operation *write : collectWrites(kernel)) {
      ArrayRef<int64_t> shape = getShape(Access::of(write)->type);
      if (!llvm::is_contained(shape, size))
        return false;
      int axis = prefersLast && shape.back() == size ? shape.size() - 1
                                                     : llvm::find(shape, size) - shape.begin();
      for (OpOperand &operand : write->getOpOperands())
        operand.set(halves.of(operand.get(), axis));
      if (auto atomic = dyn_cast<AtomicRMWOp>(write))
        atomic.getResult().setType(atomic.getValue().getType());
    }
    return true;
  });
}

/// One kernel cannot mix the dots of pairs with those of single blocks.
static bool suitsPairs(func::FuncOp kernel, int64_t rows, const CompileOptions &options) {
  int64_t columns = 0;
  for (DotOp dot : collect<DotOp>(kernel)) {
    if (chooseInstruction(dot, options) != DotInstruction::Async || dot.getM() != rows / kParts ||
        dot.getN() < kMinPairColumns || dot.getN() > kMaxPairColumns)
      return false;
    columns += countNeededColumns(dot, options);
  }
  return columns <= getArchitecture(options).sm.tensorMemoryColumns;
}

/// Each block scales all the columns of its own sums, so it keeps the whole of the rhs's scales.
static bool splitColumnsOfRhs(func::FuncOp kernel) {
  return tryHalves<LoadOp>(kernel, /*splitsColumns=*/false, [&](Halves &halves) {
    for (DotOp dot : collect<DotOp>(kernel)) {
      auto scaled = dot.getRhs().getDefiningOp<MicroscaledOp>();
      dot.getRhsMutable().set(halves.of(dot.getRhs(), 1));
      if (scaled)
        dot.getRhs().getDefiningOp<MicroscaledOp>().getScalesMutable().assign(scaled.getScales());
      dot->setDiscardableAttr(kPairedAttrName, UnitAttr::get(dot.getContext()));
    }
    return true;
  });
}

/// Returns what stands in the way, or nothing.
static StringRef split(func::FuncOp kernel, int64_t size, bool splitsColumns) {
  if (!onlyMovesData(kernel))
    return "it synchronises, prints or asserts, or uses the result of an atomic";
  if (splitWrites(kernel, size, splitsColumns, /*prefersLast=*/false) ||
      splitWrites(kernel, size, splitsColumns, /*prefersLast=*/true))
    return "";
  return splitsColumns
             ? "it mixes the columns of its dots, stores a tile without them, or reads what it "
               "writes"
             : "it mixes the rows of its dots, stores a tile without them, or reads what it writes";
}

/// Likewise.
static StringRef pair(func::FuncOp kernel, int64_t rows, const CompileOptions &options) {
  if (!suitsPairs(kernel, rows, options))
    return "all dots must have as many rows and 32 to 256 columns, and fit in tensor memory "
           "together";
  return splitColumnsOfRhs(kernel) ? ""
                                   : "half of a rhs needs the whole of what it is computed from";
}

namespace {
struct SplitPrograms : impl::SplitProgramsBase<SplitPrograms> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    CompileOptions options = getOptions(module);
    for (func::FuncOp kernel : module.getOps<func::FuncOp>()) {
      int64_t rows = 0, columns = 0;
      kernel.walk([&](DotOp dot) {
        rows = std::max(rows, dot.getM());
        columns = std::max(columns, dot.getN());
      });
      bool isTall = rows >= kMinRows;
      if (!isTall && columns < kMinColumns)
        continue;
      if (StringRef obstacle = split(kernel, isTall ? rows : columns, !isTall); !obstacle.empty()) {
        emitRemark(kernel.getLoc()) << "each program stays one block: " << obstacle;
        continue;
      }
      module->setDiscardableAttr(kSplitAttrName, UnitAttr::get(&getContext()));
      setClusterShape(module, {.size = kParts});
      if (!isTall || !hasTcgen05(options) || !options.isEnabled("pairs"))
        continue;
      if (StringRef obstacle = pair(kernel, rows, options); !obstacle.empty())
        emitRemark(kernel.getLoc()) << "the two blocks of a program are no pair: " << obstacle;
      else
        module->setDiscardableAttr(kPairAttrName, UnitAttr::get(&getContext()));
    }
  }
};
} // namespace

} // namespace ridge::gpu
