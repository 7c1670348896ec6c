#include "lib/analysis/AxisAnalysis.h"
#include "lib/analysis/Nesting.h"
#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/PackedWords.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/cpu/transforms/Reindexer.h"
#include "lib/transforms/CarryOffsets.h"
#include "lib/transforms/Scalars.h"

#include "mlir/IR/Matchers.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_RAISEFIELDS
#include "lib/cpu/Passes.h.inc"

/// The reshapes that merge axes into those of the matrices that a dot's right operand is made of.
static SetVector<ReshapeOp> findUnpackings(func::FuncOp kernel) {
  SetVector<Value> tiles;
  kernel.walk([&](DotOp dot) { tiles.insert(dot.getRhs()); });
  SetVector<ReshapeOp> found;
  for (size_t next = 0; next < tiles.size(); ++next) {
    Operation *op = tiles[next].getDefiningOp();
    if (!op || !isTile(tiles[next]) || getShape(tiles[next].getType()).size() > 2)
      continue;
    if (auto reshape = dyn_cast<ReshapeOp>(op); reshape && picksFromMemory(op))
      found.insert(reshape);
    else if (isElementwise(op) || isRearrangement(op) || isa<LoadOp>(op))
      tiles.insert_range(op->getOperands());
  }
  return found;
}

/// `last` and the dots that lead up to it, as far as they take fields of one word.
static SmallVector<DotOp> findChain(DotOp last) {
  SmallVector<DotOp> chain{last};
  LoadOp words = findWords(last.getRhs());
  if (!words || last.getType().getRank() != 2)
    return chain;
  int64_t most = std::min<int64_t>(kMaxFields, kMaxTileElements / last.getK() /
                                                   std::max(last.getM(), last.getN()));
  while (auto dot = chain.back().getAccumulator().getDefiningOp<DotOp>()) {
    if (std::ssize(chain) == most || !dot->hasOneUse() || dot->getBlock() != last->getBlock() ||
        dot.getRhs() == last.getRhs() || dot->getOperandTypes() != last->getOperandTypes() ||
        findWords(dot.getRhs()) != words)
      break;
    chain.push_back(dot);
  }
  chain.truncate(llvm::bit_floor(chain.size()));
  std::ranges::reverse(chain);
  return chain;
}

static SmallVector<SmallVector<DotOp>> findChains(func::FuncOp kernel) {
  SmallVector<DotOp> dots;
  kernel.walk([&](DotOp dot) { dots.push_back(dot); });
  SmallVector<SmallVector<DotOp>> chains;
  DenseSet<DotOp> taken;
  for (DotOp dot : llvm::reverse(dots)) {
    if (SmallVector<DotOp> chain = findChain(dot); chain.size() > 1 && !taken.contains(dot)) {
      taken.insert_range(chain);
      chains.push_back(chain);
    }
  }
  return chains;
}

static void mergeDots(ArrayRef<DotOp> chain) {
  DotOp first = chain.front(), last = chain.back();
  auto interleaveOperands = [&](unsigned side) {
    return interleaveMatrices(
        llvm::map_to_vector(chain, [&](DotOp dot) { return dot->getOperand(side); }),
        /*axis=*/1 - side, last);
  };
  if (Value lhs = interleaveOperands(0), rhs = interleaveOperands(1); lhs && rhs)
    last->setOperands({lhs, rhs, first.getAccumulator()});
}

/// `start + i // fields < limit` is `start * fields + i < limit * fields`, which views take for a
/// bound.
static void boundFields(arith::CmpIOp compare, std::optional<AxisAnalysis> &facts) {
  TileRef index = stripRearrangements(TileRef::of(compare.getLhs()));
  std::optional<WordRange> range = WordRange::match(index.value);
  if (!range || range->fields == 1 || compare.getPredicate() != arith::CmpIPredicate::slt ||
      !isSplat(compare.getRhs()) || !getElementTypeOrSelf(index.value).isInteger(32))
    return;
  if (!facts)
    facts.emplace(compare->getParentOfType<func::FuncOp>());
  // An aligned block of words does not wrap.
  if (range->start && facts->get(range->start, 0).divisibility < range->size / range->fields)
    return;

  ImplicitLocOpBuilder builder(compare.getLoc(), compare);
  auto countFields = [&](Value words) {
    return builder.createOrFold<arith::MulIOp>(
        extendTo64(builder, words), makeInteger(builder, builder.getI64Type(), range->fields));
  };
  compare.replaceAllUsesWith(buildBound(builder, compare, index.loops[range->axis],
                                        range->start ? countFields(range->start) : Value(),
                                        countFields(getSplatScalar(builder, compare.getRhs()))));
}

namespace {

struct RaiseFields : impl::RaiseFieldsBase<RaiseFields> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    if (!containsOp<DotOp>(kernel))
      return;
    if (!findUnpackings(kernel).empty() || !findChains(kernel).empty()) {
      // A tile that a loop carries could not be computed anew.
      kernel.walk([](scf::ForOp loop) { carryOffsets(loop); });
      for (ReshapeOp reshape : findUnpackings(kernel))
        if (Value tile = reindex(reshape.getSource(), reshape.getType().getShape()))
          reshape.replaceAllUsesWith(tile);
      llvm::for_each(findChains(kernel), mergeDots);
      cleanUp();
    }
    std::optional<AxisAnalysis> facts;
    kernel.walk([&](arith::CmpIOp compare) { boundFields(compare, facts); });
    if (facts)
      cleanUp();
  }

  /// Unused ranges would keep programs from being joined.
  void cleanUp() {
    OpPassManager passes(func::FuncOp::getOperationName());
    passes.addPass(createCanonicalizerPass());
    passes.addPass(createCSEPass());
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }
};

} // namespace

} // namespace ridge::cpu
