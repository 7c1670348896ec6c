#include "lib/analysis/Effects.h"
#include "lib/analysis/Rearrangement.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/transforms/ParallelAxis.h"
#include "lib/transforms/CarryOffsets.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_PEELGROUPS
#include "lib/cpu/Passes.h.inc"

/// Bounds the searches through the ops that compute a tile.
static constexpr size_t kMaxSearchedTiles = 128;
static constexpr int kMaxSearchDepth = 12;

/// The tiles nearest to `root` that `isWanted` accepts, among those that it is computed from.
static SmallVector<TileRef> findSources(const TileRef &root,
                                        function_ref<bool(const TileRef &)> isWanted) {
  SmallVector<TileRef> tiles = getInputs(root), found;
  for (size_t next = 0; next < std::min(tiles.size(), kMaxSearchedTiles); ++next) {
    TileRef tile = tiles[next];
    Operation *op = tile.value.getDefiningOp();
    if (isWanted(tile))
      found.push_back(tile);
    else if ((isPointwise(op) || isRearrangement(op)) && !picksFromMemory(op))
      for (const TileRef &input : getInputs(tile))
        if (!llvm::is_contained(tiles, input))
          tiles.push_back(input);
  }
  return found;
}

/// The line of integers along K by which the right operand loads its scales and zero points, but
/// not its weights, if it is loaded or a quotient. Else null.
static Value findGroups(DotOp dot) {
  Operation *op = dot.getRhs().getDefiningOp();
  if (dot.getType().getRank() != 2 || !op || !(isElementwise(op) || isa<PermuteOp>(op)))
    return {};
  auto isMatrix = [](const TileRef &tile) {
    return tile.value.getDefiningOp<LoadOp>() && tile.dependsOn(0) && tile.dependsOn(1);
  };
  auto isGroups = [&](const TileRef &tile) {
    Operation *own = tile.value.getDefiningOp();
    return own && own->getBlock() == dot->getBlock() && tile.dependsOn(0) && !tile.dependsOn(1) &&
           getElementTypeOrSelf(tile.value).isInteger() &&
           (isa<LoadOp>(own) ||
            (isa<arith::DivSIOp>(own) && own->getOperand(1).getDefiningOp<SplatOp>()));
  };
  SetVector<Value> groups;
  bool hasWeights = false;
  for (const TileRef &load : findSources(TileRef::of(dot.getRhs()), isMatrix)) {
    SmallVector<TileRef> own = findSources(load, isGroups);
    hasWeights |= own.empty();
    for (const TileRef &line : own)
      groups.insert(line.value);
  }
  return hasWeights && groups.size() == 1 ? groups.front() : Value();
}

/// Whether a loop only reads memory, and its scalars owe nothing to its tiles.
static bool mayRunTwice(scf::ForOp loop) {
  return !loop.getUnsignedCmp() &&
         llvm::all_of(loop.getBody()->without_terminator(), [](Operation &op) {
           return onlyReads(&op) && op.getNumRegions() == 0 &&
                  (llvm::all_of(op.getResults(), isTile) ||
                   llvm::none_of(op.getOperands(), isTile));
         });
}

/// The first element of `tile`, computed from scalars alone; or null.
static Value buildFirst(ImplicitLocOpBuilder &builder, Value tile, int depth = kMaxSearchDepth) {
  Operation *op = tile.getDefiningOp();
  if (!isTile(tile))
    return tile;
  if (isSplat(tile))
    return getSplatScalar(builder, tile);
  if (!op || depth == 0)
    return {};
  if (isa<ArangeOp>(op))
    return makeInteger(builder, builder.getI32Type(), 0);
  if (isRearrangement(op) || isa<AssumeOp>(op))
    return buildFirst(builder, op->getOperand(0), depth - 1);
  // Memory may have changed since a load outside the loop.
  bool isLoad = isa<LoadOp>(op) && op->getBlock() == builder.getInsertionBlock();
  if (!(isElementwise(op) || isLoad) || op->getNumResults() != 1)
    return {};
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    if (!operands.emplace_back(buildFirst(builder, operand, depth - 1)))
      return {};
  return clone(builder, op, getElementTypeOrSelf(tile), operands)->getResult(0);
}

/// The counter of the first iteration in which `groups` differs from `first`, or the loop's end.
static Value findFirstMixed(scf::ForOp loop, Value groups, Value first) {
  IRRewriter rewriter(loop);
  IRMapping copies;
  auto search = cast<scf::ForOp>(rewriter.clone(*loop, copies));
  // That leaves the dots unused.
  for (BlockArgument carried : llvm::make_filter_range(search.getRegionIterArgs(), isTile))
    search.getTiedLoopYieldedValue(carried)->set(carried);
  Value counter = search.getInductionVar();
  groups = copies.lookup(groups);
  first = copies.lookupOrDefault(first);
  auto update = [&](OpBuilder &inside, Location place, ArrayRef<BlockArgument> found) {
    ImplicitLocOpBuilder builder(place, inside);
    Value differs = arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, groups,
                                          SplatOp::create(builder, groups.getType(), first));
    Value earlier = arith::MinSIOp::create(builder, found[0], counter);
    Value isMixed = arith::TruncIOp::create(
        builder, builder.getI1Type(),
        buildLargest(builder, arith::ExtUIOp::create(
                                  builder, withElementType(groups.getType(), builder.getI32Type()),
                                  differs)));
    return SmallVector<Value>{arith::SelectOp::create(builder, isMixed, earlier, found[0])};
  };
  return (*search.replaceWithAdditionalYields(rewriter, loop.getUpperBound(),
                                              /*replaceInitOperandUsesInLoop=*/false, update))
      ->getResults()
      .back();
}

static void peelGroups(scf::ForOp loop) {
  auto dots = loop.getOps<DotOp>();
  Value groups = dots.empty() ? Value() : findGroups(*dots.begin());
  if (!groups || !mayRunTwice(loop))
    return;
  carryOffsets(loop);
  ImplicitLocOpBuilder builder(groups.getLoc(), groups.getDefiningOp());
  Value first = buildFirst(builder, groups);
  if (!first)
    return;
  Value middle = findFirstMixed(loop, groups, first);

  builder.setInsertionPoint(loop);
  IRMapping copies;
  auto peeled = cast<scf::ForOp>(builder.clone(*loop, copies));
  peeled.setUpperBound(middle);
  loop.setLowerBound(middle);
  loop.getInitArgsMutable().assign(peeled.getResults());
  builder.setInsertionPointAfterValue(copies.lookup(groups));
  copies.lookup(groups).replaceAllUsesWith(
      SplatOp::create(builder, groups.getType(), copies.lookupOrDefault(first)));
}

namespace {
struct PeelGroups : impl::PeelGroupsBase<PeelGroups> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    getOperation().walk([&](scf::ForOp loop) { loops.push_back(loop); });
    llvm::for_each(loops, peelGroups);
  }
};
} // namespace

} // namespace ridge::cpu
