#include "lib/cpu/lowering/NestBody.h"

#include "lib/cpu/transforms/Accumulation.h"

using namespace mlir;

namespace ridge::cpu {

/// A light body takes four registers' worth at a time, which hides the latency of a reduction and
/// the cost of the loop. A heavier one has enough parallel work, and would run out of registers.
static constexpr int kMaxCostForFourVectors = 10, kMaxCostForTwoVectors = 48;
/// A body that is mostly one polynomial is a single dependency chain. If the machine
/// `isBoundByPolynomials`, four vectors are interleaved up to this cost, to hide the latency of the
/// multiply-adds.
static constexpr int kMaxCostForFourChains = 23;

NestBody::NestBody(ProgramEmitter &program, const Nest &nest)
    : roots(nest.defines), isUnpeeled(nest.isUnpeeled || program.plan.schedule.isLong()) {
  llvm::append_range(roots, llvm::make_filter_range(nest.inputs, [](Value v) { return !!v; }));
  for (ReduceOp reduce : nest.reductions)
    llvm::append_range(roots, reduce.getSources());
  expression = program.plan.fusion.collect(roots, nest.defines);
  for (const TileRef &load : expression.loads)
    accesses.emplace_back(load.value.getDefiningOp(), load);
  if (StoreOp store = nest.store)
    accesses.emplace_back(store, TileRef::of(store.getValue()));

  auto isCarried = [](Value tile) {
    return llvm::any_of(tile.getUsers(), llvm::IsaPred<scf::YieldOp>);
  };
  if (nest.defines.size() == 1 && nest.reductions.empty() && !isUnpeeled) {
    Type row = nest.defines[0].getType();
    int64_t size = ShapedType::getNumElements(getShape(row));
    isHeld = isCarried(nest.defines[0]) && expression.cost <= kMaxCostForFourVectors &&
             size * getElementBytes(row) == getRowBytes(row) &&
             size <= kMaxHeldVectors * program.machine.lanes(std::max(getElementBytes(row), 4U));
  }
}

/// Whether a tile is a load, or a choice between a few.
static bool isOnlyLoaded(Value tile, int depth = 3) {
  auto select = tile.getDefiningOp<arith::SelectOp>();
  return select && depth > 0 ? isOnlyLoaded(select.getTrueValue(), depth - 1) &&
                                   isOnlyLoaded(select.getFalseValue(), depth - 1)
                             : tile.getDefiningOp<LoadOp>() != nullptr;
}

int64_t chooseLanes(ProgramEmitter &program, const Nest &nest, const NestBody &body,
                    const Lines *lines) {
  const FusedExpression &expression = body.expression;
  int axis = getVectorAxis(nest.space.shape);
  int64_t width = nest.space.shape[axis];
  auto needsScalars = [](ReduceOp reduce) { return !isElementwise(reduce.getCombiner()); };
  auto isVolatile = [](const TileRef &tile) {
    return tile.value.getDefiningOp<LoadOp>().getIsVolatile();
  };
  if (llvm::any_of(nest.reductions, needsScalars) || llvm::any_of(expression.loads, isVolatile))
    return 1;

  if (StoreOp store = nest.store; nest.isNonTemporal)
    return kCacheLineBytes / getElementBytes(store.getValue().getType());

  unsigned bytes = 4;
  for (Value root : llvm::make_filter_range(body.roots, isTile))
    bytes = std::clamp(getElementBytes(root.getType()), bytes, 8U);
  int cost = expression.cost;
  for (ReduceOp reduce : nest.reductions)
    cost += reduce.getCombiner().front().getOperations().size() - 1;
  bool isOneChain = expression.hasPolynomial && program.machine.isBoundByPolynomials();
  int maxForFour = isOneChain ? kMaxCostForFourChains : kMaxCostForFourVectors;
  int vectors = body.isUnpeeled || cost > kMaxCostForTwoVectors ? 1 : cost > maxForFour ? 2 : 4;
  int64_t native = program.machine.lanes(bytes);
  if (body.isHeld)
    vectors = kMaxHeldVectors;
  int64_t chosen = std::min({vectors * native, width, nest.maxLanes});
  bool gathers = false;
  for (const auto &[op, tile] : body.accesses) {
    Value offsets = Access::of(op)->offsets;
    gathers |= offsets && guessSpread({offsets, tile.loops}, axis) == Spread::Far;
  }
  // In runs, the divisions cost nothing, and a wider vector would often be partly off.
  if (StoreOp store = nest.store; lines) {
    bool isNarrowCopy =
        store && isOnlyLoaded(store.getValue()) && getElementBytes(store.getValue().getType()) < 4;
    if (gathers && !lines->areAccessesPlain())
      return std::min(program.machine.lanes(4), nest.maxLanes);
    int64_t line = kCacheLineBytes / (store ? getElementBytes(store.getValue().getType()) : bytes);
    if (isNarrowCopy)
      return std::min({line, 4 * native, nest.maxLanes});
    // A band goes down its rows again for each vector of a run, so that should be one if it can.
    if (nest.reductions.size() == 1 && ReduceOp(nest.reductions[0]).getAxis() != unsigned(axis) &&
        nest.defines.empty() && !expression.hasPolynomial && cost <= kMaxCostForTwoVectors)
      return std::min({4 * line, kMaxHeldVectors * native, nest.maxLanes});
    // A light reduction would spend as long on its loop as on one cache line.
    if (!nest.reductions.empty() && !expression.hasPolynomial && cost <= kMaxCostForTwoVectors)
      return std::min({2 * line, 4 * native, nest.maxLanes});
    bool hasChain = expression.hasPolynomial || !nest.reductions.empty();
    vectors = cost > 2 * kMaxCostForTwoVectors || (!hasChain && line <= native) ? 1 : 2;
    return std::min(vectors * native, nest.maxLanes);
  }
  // A gather takes as long for the lanes that are off.
  if (gathers && !nest.store)
    chosen = std::min(chosen, program.machine.lanes(4));
  // LLVM takes very long over the mask that leaves out a wide store's gaps.
  if (nest.store && Access::of(nest.store)->constantStride(axis) > 1)
    chosen = std::min(chosen, Nest::kMaxLanes / 2);
  // A vector that spans several runs of adjacent elements would have to be gathered.
  for (Operation *op : llvm::make_first_range(body.accesses)) {
    Access access = *Access::of(op);
    int64_t run = program.plan.facts.getRuns(access, getVectorAxis(access.shape())).contiguous;
    if (run >= native / 2)
      chosen = std::min(chosen, run);
  }
  return chosen;
}

std::optional<int64_t> chooseEdgeLanes(ProgramEmitter &program, const Nest &nest,
                                       const NestBody &body, int64_t lanes) {
  if (!nest.isRepeatable || nest.isNonTemporal || body.isUnpeeled ||
      body.expression.hasPolynomial || lanes == 1)
    return std::nullopt;
  Access store = *Access::of(nest.store);
  int axis = getVectorAxis(store.shape());
  auto endsElsewhere = [&](const TileRef &tile) {
    Access load = *Access::of(tile.value.getDefiningOp());
    int own = llvm::find(tile.loops, axis) - tile.loops.begin();
    return tile.dependsOn(axis) && load.isView() && store.isView() &&
           ((load.hasLowerBound(own) && load.lower[own] != store.lower[axis]) ||
            (load.hasUpperBound(own) && load.upper[own] != store.upper[axis]));
  };
  // Such a row may be mostly edges, which are best wide where masks are cheap.
  if (program.machine.hasAvx512() && llvm::any_of(body.expression.loads, endsElsewhere))
    return std::nullopt;
  return std::min(lanes, program.machine.lanes(std::min(getElementBytes(store.type), 8U)));
}

} // namespace ridge::cpu
