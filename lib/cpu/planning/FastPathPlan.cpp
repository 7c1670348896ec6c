#include "lib/cpu/planning/FastPathPlan.h"

#include "lib/analysis/Nesting.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/DotBlocking.h"
#include "lib/cpu/planning/KernelPlan.h"
#include "lib/cpu/planning/PackedWords.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

/// Non-temporal stores pay only for rows of at least two cache lines, and only where the value is
/// so cheap that memory is the limit.
static constexpr int64_t kMinNonTemporalRowBytes = 128, kMaxNonTemporalCost = 64;
/// In a shorter row, partial cache lines at the two ends would outweigh the whole ones between
/// them, so such rows must start on a line.
static constexpr int64_t kMinMisalignedRowBytes = 256;
/// Each non-temporal store is a second copy of its nest, which costs compile time.
static constexpr size_t kMaxStores = 8;

/// A thin dot takes so many rows at a time. With a transposed operand the second height is slower,
/// but spares a second pass in which memory would idle.
static constexpr int64_t kThinBandRows = 4, kTallBandRows = 8;
static constexpr int kMaxRepeatedRhsCost = 4;
/// With shorter rows in its right operand, a thin dot would spend its time between its loops.
static constexpr int64_t kMinThinRowElements = 32;
/// A left operand whose rows come in shorter pieces is packed by an ordinary nest.
static constexpr int64_t kMinRowPiece = 16;
/// All slots together: a core's share of a typical last-level cache.
static constexpr int64_t kKeptBytes = 4 << 20, kMaxSlots = 64;

FastPathPlan::FastPathPlan(const KernelPlan &plan) : plan(plan) {
  SmallVector<StoreOp> stores;
  plan.kernel->walk([&](Operation *op) {
    remarkOnScalarCode(op);
    if (auto store = dyn_cast<StoreOp>(op); store && isTile(store.getValue()))
      stores.push_back(store);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      planStreaming(loop);
    if (auto dot = dyn_cast<DotOp>(op)) {
      DotBlocking blocking(dot, plan.machine);
      fields[dot] = countFieldsOfWords(plan, blocking.getRhsAsItLies(), blocking.isRhsTransposed);
      std::optional<ThinDot> thin = thinDots[dot] = planThinDot(dot);
      if (thin && thin->isAlways)
        return;
      lhsInPlace[dot] = planInPlace(dot, /*isLhs=*/true);
      rhsInPlace[dot] = planInPlace(dot, /*isLhs=*/false);
      planDirectOutput(dot);
      planKeeping(dot);
    }
  });
  placeKeptOperands();
  planTeam();
  if (plan.options.isEnabled("stream") && plan.machine.has("avx2"))
    planNonTemporal(stores);
  if (plan.schedule.isLong())
    accept(plan.kernel, "this kernel gets no prefetches, and masks every vector",
           "it has so many loop nests, most likely by unrolling, that they must be kept small");
}

bool FastPathPlan::accept(Operation *op, const Twine &loss, const char *obstacle) {
  if (obstacle)
    remarks.emplace_back(op, (loss + ": " + obstacle).str());
  return !obstacle;
}

static bool hasContiguousRows(Operation *op) {
  Access access = *Access::of(op);
  return !access.offsets && access.constantStride(getVectorAxis(access.shape())) == 1;
}

void FastPathPlan::remarkOnScalarCode(Operation *op) {
  if (isa<ReduceOp, ScanOp>(op) && !isElementwise(op->getRegion(0)))
    accept(op, "this combines one element at a time", "its function does more than arithmetic");
  std::optional<Access> access = Access::of(op);
  if (access && access->isView() && !access->offsets && !hasContiguousRows(op) &&
      ShapedType::getNumElements(access->shape()) > 1)
    remarks.emplace_back(op,
                         "no axis is known to be contiguous, so elements may move one at a time");
}

/// The most that `limit`, a bound of a view, can be.
static int64_t getLargest(Value limit, const AxisAnalysis &facts, int depth = 6) {
  Operation *op = limit.getDefiningOp();
  auto getOperand = [&](unsigned index) {
    return getLargest(op->getOperand(index), facts, depth - 1);
  };
  if (depth > 0 && isa_and_present<arith::MinSIOp, arith::MinUIOp>(op))
    return std::min(getOperand(0), getOperand(1));
  if (depth > 0 && isa_and_present<arith::TruncIOp>(op))
    return getOperand(0);
  // What is left of a constant size after the block's start is `max(size, start) - start`.
  auto left = dyn_cast_if_present<arith::SubIOp>(op);
  auto end = left ? left.getLhs().getDefiningOp<arith::MaxSIOp>() : nullptr;
  if (end && end.getLhs() == left.getRhs() && facts.get(left.getRhs()).isNonNegative)
    limit = end.getRhs();
  return getConstantIntValue(limit).value_or(INT64_MAX);
}

std::optional<ThinDot> FastPathPlan::planThinDot(DotOp dot) {
  DotBlocking blocking(dot, plan.machine);
  Value rhs = blocking.getRhsAsItLies();
  if (!plan.options.isEnabled("thin-dots") || dot.getType().getRank() != 2 ||
      blocking.isLhsTransposed || plan.fusion.isStored(dot.getRhs()) ||
      getShape(rhs.getType()).back() < kMinThinRowElements)
    return std::nullopt;
  Value limit = plan.padding.get(dot).front();
  int64_t most =
      std::clamp<int64_t>(limit ? getLargest(limit, plan.facts) : INT64_MAX, 1, dot.getM());
  int64_t step = limit ? plan.facts.get(limit, 0).divisibility : dot.getM();
  int64_t rows = ThinDot::kMaxRows;
  if (blocking.isRhsTransposed) {
    // Each band evaluates the operand again, which must cost less than transposing it.
    if (getFields(dot) == 1 && plan.fusion.collect({rhs}).cost > kMaxRepeatedRhsCost)
      rows = kThinBandRows;
  } else if (dot.getM() > rows ||
             (rhs.getDefiningOp<LoadOp>() && getElementTypeOrSelf(rhs) == blocking.sumType)) {
    // Micro-kernels are faster with more rows, unless they need an operand packed for so few.
    rows /= 2;
  }
  // Micro-kernels multiply pairs of bf16, and dequantise only once for all their bands.
  if (int axis = 0;
      blocking.productsPerStep > 1 && blocking.sumType.isF32() && !findSourceLoad(rhs, axis))
    rows = std::min(rows, kTallBandRows);
  ThinDot thin{std::min(rows, dot.getM())};
  thin.isAlways = most <= thin.maxRows;
  if (step > thin.maxRows && !thin.isAlways)
    return std::nullopt;
  most = std::min<int64_t>(llvm::bit_ceil<uint64_t>(most), thin.maxRows);
  thin.repeatedBand = std::min(most, blocking.isRhsTransposed ? kThinBandRows : kTallBandRows);
  for (int64_t height = std::min(step, thin.repeatedBand); height <= thin.repeatedBand; height *= 2)
    thin.bands.push_back(height);
  if (blocking.isRhsTransposed && accumulatesInLoop(dot) && getFields(dot) == 1 &&
      step <= kTallBandRows && most >= kTallBandRows && plan.machine.hasAvx512())
    thin.bands.push_back(kTallBandRows);
  return thin;
}

bool FastPathPlan::carriesOnlyThinSums(scf::ForOp loop) const {
  auto isSummed = [&](DotOp dot) {
    Limits limits = plan.padding.get(dot);
    auto isFixed = [&](Value limit) { return !limit || loop.isDefinedOutsideOfLoop(limit); };
    return getThinDot(dot) && accumulatesInLoop(dot) && llvm::all_of(limits, isFixed) &&
           limits == plan.padding.get(dot.getAccumulator());
  };
  auto isSumOrCounter = [&](BlockArgument carried) {
    return isTile(carried) ? carried.hasOneUse() && isa<DotOp>(*carried.user_begin()) &&
                                 carried.use_begin()->getOperandNumber() == 2
                           : loop.getTiedLoopResult(carried).use_empty();
  };
  auto dots = loop.getOps<DotOp>();
  return !dots.empty() && !loop.getUnsignedCmp() && loop.getStep().getType().isInteger(32) &&
         llvm::all_of(dots, isSummed) && llvm::all_of(loop.getRegionIterArgs(), isSumOrCounter);
}

void FastPathPlan::planStreaming(scf::ForOp loop) {
  if (!plan.options.isEnabled("stream-dots") || !carriesOnlyThinSums(loop))
    return;
  auto dots = loop.getOps<DotOp>();
  DotOp first = *dots.begin();
  auto isStreamed = [&](DotOp dot) {
    return DotBlocking(dot, plan.machine).isRhsTransposed &&
           plan.padding.get(dot)[0] == plan.padding.get(first)[0] && dot.getM() == first.getM() &&
           getThinDot(dot)->maxRows == getThinDot(first)->maxRows &&
           // These would lie in the arena in their packed forms.
           !loop.isDefinedOutsideOfLoop(dot.getLhs()) &&
           !loop.isDefinedOutsideOfLoop(dot.getRhs().getDefiningOp()->getOperand(0));
  };
  auto isUnderstood = [&](Operation &op) {
    if (auto dot = dyn_cast<DotOp>(op))
      return isStreamed(dot);
    if (auto load = dyn_cast<LoadOp>(op))
      return !load.getIsVolatile();
    if (isTransposition(&op))
      return op.hasOneUse() && isa<DotOp>(*op.user_begin()) &&
             op.use_begin()->getOperandNumber() == 1;
    return isa<ViewOp>(op) || isElementwise(&op) || (isPointwise(&op) && !picksFromMemory(&op));
  };
  if (!llvm::all_of(loop.getBody()->without_terminator(), isUnderstood))
    return;
  for (DotOp dot : dots)
    thinDots[dot]->loop = loop;
}

void FastPathPlan::planTeam() {
  func::FuncOp kernel = plan.kernel;
  if (!plan.options.isEnabled("teams") || kernel.getOps<JoinProgramsOp>().empty())
    return;
  // Every member would repeat an earlier loop of dots, and one alone would do a later one.
  auto hasDots = [](scf::ForOp loop) { return containsOp<DotOp>(loop); };
  if (llvm::count_if(kernel.getOps<scf::ForOp>(), hasDots) != 1)
    return;
  // A member that skips an iteration computes only its scalars.
  auto maySkip = [&](Operation &op) {
    if (auto dot = dyn_cast<DotOp>(op))
      return dot.getM() <= ThinDot::kMaxRows && getElementBytes(dot.getType()) >= 4 &&
             !DotBlocking(dot, plan.machine).isRhsTransposed;
    return op.getNumRegions() == 0 && (isa<ViewOp>(op) || llvm::all_of(op.getResults(), isTile) ||
                                       llvm::none_of(op.getOperands(), isTile));
  };
  auto findWrite = [](Operation *op) {
    return isa<LoadOp, JoinProgramsOp>(op) || op->getNumRegions() > 0 || isMemoryEffectFree(op)
               ? WalkResult::advance()
               : WalkResult::interrupt();
  };
  for (Operation &op : kernel.front()) {
    if (op.walk(findWrite).wasInterrupted())
      return;
    if (auto loop = dyn_cast<scf::ForOp>(op);
        loop && carriesOnlyThinSums(loop) &&
        llvm::all_of(loop.getBody()->without_terminator(), maySkip)) {
      teamLoop = loop;
      return;
    }
  }
}

int64_t getRowPiece(LoadOp load, const AxisAnalysis &facts) {
  Access access = *Access::of(load);
  unsigned axis = access.shape().size() - 1;
  int64_t piece = facts.getRuns(access, axis).contiguous;
  if (access.mask)
    piece = std::min(piece, facts.get(access.mask, axis).constancy);
  return std::min(piece, access.shape().back());
}

LoadOp FastPathPlan::planInPlace(DotOp dot, bool isLhs) {
  DotBlocking blocking(dot, plan.machine);
  auto load = (isLhs ? dot.getLhs() : dot.getRhs()).getDefiningOp<LoadOp>();
  // An operand that is computed, converted or loaded before the loop has to be packed in any case.
  if (!load || getElementTypeOrSelf(load.getType()) != blocking.lhs.format.element ||
      !(isLhs || blocking.prefersRhsInPlace) ||
      !plan.options.isEnabled(isLhs ? "lhs-in-place" : "rhs-in-place") ||
      (plan.fusion.isStored(load) && load->getBlock() != dot->getBlock()))
    return {};
  Access access = *Access::of(load);
  const char *obstacle = nullptr;
  int64_t least = std::min(access.shape().back(), isLhs ? kMinRowPiece : INT64_MAX);
  if (plan.facts.getRuns(access, access.shape().size() - 1).contiguous < least)
    obstacle = "its rows are not known to be contiguous";
  else if (access.mask && (!isLhs || getRowPiece(load, plan.facts) < least ||
                           (load.getOther() && !isZeroTile(load.getOther()))))
    obstacle = "its mask is not a bound on the index";
  else if (!isLhs && (!access.isView() || access.offsets))
    obstacle = "its rows are not evenly spaced";
  else if (plan.fusion.isStored(load))
    obstacle = "it is kept for other uses, or memory may change before the dot";
  return accept(load, "this operand of a dot is packed, not read in place", obstacle) ? load
                                                                                      : LoadOp();
}

static bool synchronises(Operation *op) {
  auto load = dyn_cast<LoadOp>(op);
  return load ? load.getIsVolatile() : isa<AtomicRMWOp, AtomicCASOp, BarrierOp>(op);
}

void FastPathPlan::planKeeping(DotOp dot) {
  int axis = 0;
  LoadOp load = findSourceLoad(dot.getRhs(), axis);
  if (!load || !plan.options.isEnabled("reuse-packed") || rhsInPlace[dot] ||
      dot.getType().getRank() != 2 || load->getBlock() != dot->getBlock())
    return;
  for (Value tile = dot.getRhs(); tile; tile = getConvertedTile(tile, axis))
    if (plan.fusion.isStored(tile))
      return;
  Access access = *Access::of(load);
  auto mayHideWrites = [](Operation *op) {
    std::optional<Access> other = Access::of(op);
    return synchronises(op) || (other && mayComeFromInteger(other->base)) ? WalkResult::interrupt()
                                                                          : WalkResult::advance();
  };
  if (access.isView() && !access.offsets && !access.mask &&
      (!load.getOther() || isZeroTile(load.getOther())) &&
      !plan.kernel->walk(mayHideWrites).wasInterrupted())
    keptOperands.push_back({dot, load});
}

void FastPathPlan::placeKeptOperands() {
  keptEnd = plan.arena.bytes;
  for (KeptOperand &kept : keptOperands) {
    int64_t bytes = DotBlocking(kept.dot, plan.machine).rhs.format.bytes;
    int64_t affordable = kKeptBytes / std::ssize(keptOperands) / bytes;
    kept.slots = std::min(affordable, isa<scf::ForOp>(kept.dot->getParentOp()) ? kMaxSlots : 1);
    kept.offset = keptEnd;
    keptEnd += kept.slots > 0 ? kept.slots * (KeptOperand::kTagBytes + bytes) + bytes : 0;
  }
  llvm::erase_if(keptOperands, [](const KeptOperand &kept) { return kept.slots == 0; });
}

const KeptOperand *FastPathPlan::getKeptOperand(DotOp dot) const {
  const auto *found =
      llvm::find_if(keptOperands, [&](const KeptOperand &kept) { return kept.dot == dot; });
  return found == keptOperands.end() ? nullptr : found;
}

static bool hasOnlyScalarsBetween(Operation *first, Operation *last) {
  auto isScalar = [](Operation &op) {
    return op.getNumRegions() == 0 && isMemoryEffectFree(&op) &&
           llvm::none_of(op.getResults(), isTile);
  };
  return first->getBlock() == last->getBlock() &&
         std::all_of(std::next(first->getIterator()), last->getIterator(), isScalar);
}

/// Condition 1 of `DirectOutput`, and a view that a micro-kernel can write through. `producer` is
/// the dot or its loop.
static const char *findDirectOutputObstacle(StoreOp store, Operation *producer) {
  Access access = *Access::of(store);
  unsigned rank = access.shape().size();
  if (!access.isView() || access.offsets || access.constantStride(rank - 1) != 1)
    return "its rows are not known to be contiguous and evenly spaced";
  if (access.mask ||
      llvm::any_of(llvm::seq(rank), [&](unsigned axis) { return access.hasLowerBound(axis); }))
    return "its mask is not an upper bound on the index";
  if (!hasOnlyScalarsBetween(producer, store))
    return "other work comes between the two";
  auto isKnown = [&](Value scalar) {
    Operation *op = scalar.getDefiningOp();
    return !op || op->getBlock() != producer->getBlock() || op->isBeforeInBlock(producer);
  };
  return llvm::all_of(store.getAddress().getDefiningOp()->getOperands(), isKnown)
             ? nullptr
             : "its address is not known before the dot";
}

/// The store that follows a dot or its loop with only its own nest between them, if that is all
/// that uses `result`, and reads it at its own position. Else null.
static StoreOp findStoreByStrips(Value result, const FusionPlan &fusion) {
  Operation *producer = result.getDefiningOp(), *op = producer->getNextNode();
  auto isFused = [&](Operation *own) {
    return isElementwise(own) && own->getNumResults() == 1 && isTile(own->getResult(0)) &&
           !fusion.isStored(own->getResult(0));
  };
  llvm::SetVector<Operation *> nest;
  nest.insert(producer);
  for (; isFused(op); op = op->getNextNode())
    nest.insert(op);
  auto store = dyn_cast<StoreOp>(op);
  if (!store || getUpdateKind(store) || store->hasAttr(kDelayedAttr) ||
      store->getNextNode()->hasAttr(kDelayedAttr) || getShape(result.getType()).size() != 2 ||
      llvm::count_if(producer->getResults(), isTile) != 1)
    return {};
  nest.insert(store);
  auto isUsedOnlyInNest = [&](Operation *own) {
    return llvm::all_of(own->getUsers(), [&](Operation *user) { return nest.contains(user); });
  };
  // Scalars that the loop carries are not known before it ends.
  auto isKnown = [&](Value value) { return value == result || value.use_empty(); };
  auto reads = [&](const FusedExpression &expression) {
    return llvm::is_contained(expression.stored, TileRef::of(result));
  };
  return llvm::all_of(nest, isUsedOnlyInNest) && llvm::all_of(producer->getResults(), isKnown) &&
                 reads(fusion.collect({store.getValue()})) && Access::of(store)->isView() &&
                 !reads(fusion.collectPlaces(store))
             ? store
             : nullptr;
}

void FastPathPlan::planDirectOutput(DotOp dot) {
  if (!plan.options.isEnabled("direct-output") || !dot->hasOneUse())
    return;
  OpOperand &use = *dot->use_begin();
  auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
  if (loop && use.getOwner() != loop.getBody()->getTerminator())
    loop = nullptr;
  Value result = loop ? loop.getResult(use.getOperandNumber()) : dot.getResult();
  const char *loopObstacle = nullptr;
  if (loop && loop.getUnsignedCmp())
    loopObstacle = "the dot's loop has an unsigned counter";
  else if (loop && !hasOnlyScalarsBetween(dot, use.getOwner()))
    loopObstacle = "the dot is not the last work of its loop";
  auto store = result.hasOneUse() ? dyn_cast<StoreOp>(*result.user_begin()) : nullptr;
  if (store && !getUpdateKind(store) &&
      accept(store, "this store is not done by its dot's micro-kernels",
             loopObstacle ? loopObstacle : findDirectOutputObstacle(store, result.getDefiningOp())))
    directOutputs[dot] = directOutputs[store] = DirectOutput{dot, loop, store};
  else if (!loopObstacle && dot.getM() > DotBlocking(dot, plan.machine).stripRows &&
           (store = findStoreByStrips(result, plan.fusion)))
    directOutputs[dot] = directOutputs[store] = DirectOutput{dot, loop, store, result};
}

int64_t getNonTemporalAlignment(StoreOp store) {
  Type tile = Access::of(store)->type;
  return getRowBytes(tile) < kMinMisalignedRowBytes ? kCacheLineBytes : getElementBytes(tile);
}

void FastPathPlan::planNonTemporal(ArrayRef<StoreOp> stores) {
  llvm::SmallBitVector read;
  bool isOrdered = false;
  plan.kernel->walk([&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    if (load)
      read |= getOrigins(load.getAddress());
    auto store = dyn_cast<StoreOp>(op);
    isOrdered |= synchronises(op) || (store && getUpdateKind(store));
  });
  for (StoreOp store : stores) {
    llvm::SmallBitVector targets = getOrigins(store.getAddress());
    FusedExpression value = plan.fusion.collect({store.getValue()});
    // The lines of a buffer that the kernel reads are in the cache already.
    if (getUpdateKind(store) || !hasContiguousRows(store) || targets.anyCommon(read) ||
        value.cost > kMaxNonTemporalCost ||
        getRowBytes(store.getValue().getType()) < kMinNonTemporalRowBytes)
      continue;
    // Vectors reach past the ends of a row, so gathered rows must take their offsets as scalars.
    auto isContiguous = [&](const TileRef &load) {
      Access access = *Access::of(load.value.getDefiningOp());
      return access.constantStride(getVectorAxis(access.shape())) == 1 &&
             (!access.offsets || plan.fusion.hasGatheredRows(access));
    };
    const char *obstacle = nullptr;
    if (isOrdered)
      obstacle = "it could overtake the kernel's atomics, barriers or volatile loads";
    else if (stores.size() > kMaxStores)
      obstacle = "the kernel has too many stores";
    else if (targets.count() != 1)
      obstacle = "its buffer is not known to be one parameter";
    else if (!llvm::all_of(value.loads, isContiguous) ||
             !llvm::all_of(plan.fusion.collectPlaces(store).loads, isContiguous))
      obstacle = "it is fused with a load whose rows are not contiguous";
    if (accept(store, "this store is never non-temporal, however large its output", obstacle))
      nonTemporal.insert(store);
  }
}

} // namespace ridge::cpu
