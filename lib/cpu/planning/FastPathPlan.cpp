#include "lib/cpu/planning/FastPathPlan.h"

#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/DotBlocking.h"
#include "lib/cpu/planning/KernelPlan.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

/// Non-temporal stores pay only for rows of at least two cache lines, and only where the value is
/// so cheap that memory is the limit.
static constexpr int64_t kMinNonTemporalRowBytes = 128, kMaxNonTemporalCost = 64;
/// Each non-temporal store is a second copy of its nest, which costs compile time.
static constexpr size_t kMaxStores = 8;

/// A thin dot takes this many rows at a time, and at most `kMaxThinRows` in all.
static constexpr int64_t kThinBandRows = 4, kMaxThinRows = 16;
static constexpr int kMaxRepeatedRhsCost = 4;
/// With shorter rows in its right operand, a thin dot would spend its time between its loops.
static constexpr int64_t kMinThinRowElements = 32;

FastPathPlan::FastPathPlan(const KernelPlan &plan) : plan(plan) {
  SmallVector<StoreOp> stores;
  plan.kernel->walk([&](Operation *op) {
    remarkOnScalarCode(op);
    if (auto store = dyn_cast<StoreOp>(op); store && isTile(store.getValue()))
      stores.push_back(store);
    if (auto dot = dyn_cast<DotOp>(op)) {
      std::optional<ThinDot> thin = thinDots[dot] = planThinDot(dot);
      if (thin && thin->isAlways)
        return;
      lhsInPlace[dot] = planInPlace(dot, /*isLhs=*/true);
      rhsInPlace[dot] = planInPlace(dot, /*isLhs=*/false);
      planDirectOutput(dot);
    }
  });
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
  // Each band evaluates the operand again, which pays only if that saves transposing it.
  bool repeats = blocking.isRhsTransposed && plan.fusion.collect({rhs}).cost <= kMaxRepeatedRhsCost;
  ThinDot thin{std::min(repeats ? kMaxThinRows : kThinBandRows, dot.getM())};
  thin.isAlways = most <= thin.maxRows;
  if (step > thin.maxRows && !thin.isAlways)
    return std::nullopt;
  if (step == 1 || most == 1)
    thin.bands.push_back(1);
  if (most > 1)
    thin.bands.push_back(std::min<int64_t>(llvm::bit_ceil<uint64_t>(most), kThinBandRows));
  return thin;
}

static bool masksRowsWithZeros(LoadOp load, const AxisAnalysis &facts) {
  ArrayRef<int64_t> shape = getShape(load.getType());
  return facts.get(load.getMask(), shape.size() - 1).constancy == shape.back() &&
         (!load.getOther() || isZeroTile(load.getOther()));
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
  if (plan.facts.getRuns(access, access.shape().size() - 1).contiguous < access.shape().back())
    obstacle = "its rows are not known to be contiguous";
  else if (access.mask && (!isLhs || !masksRowsWithZeros(load, plan.facts)))
    obstacle = "its mask is not a bound on the index";
  else if (!isLhs && (!access.isView() || access.offsets))
    obstacle = "its rows are not evenly spaced";
  else if (plan.fusion.isStored(load))
    obstacle = "it is kept for other uses, or memory may change before the dot";
  return accept(load, "this operand of a dot is packed, not read in place", obstacle) ? load
                                                                                      : LoadOp();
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

void FastPathPlan::planDirectOutput(DotOp dot) {
  if (!plan.options.isEnabled("direct-output") || !dot->hasOneUse())
    return;
  OpOperand &use = *dot->use_begin();
  auto loop = dyn_cast<scf::ForOp>(dot->getParentOp());
  if (loop && use.getOwner() != loop.getBody()->getTerminator())
    loop = nullptr;
  Value result = loop ? loop.getResult(use.getOperandNumber()) : dot.getResult();
  auto store = result.hasOneUse() ? dyn_cast<StoreOp>(*result.user_begin()) : nullptr;
  if (!store || getUpdateKind(store))
    return;
  const char *obstacle = findDirectOutputObstacle(store, result.getDefiningOp());
  if (loop && loop.getUnsignedCmp())
    obstacle = "the dot's loop has an unsigned counter";
  else if (loop && !hasOnlyScalarsBetween(dot, use.getOwner()))
    obstacle = "the dot is not the last work of its loop";
  if (accept(store, "this store is not done by its dot's micro-kernels", obstacle))
    directOutputs[dot] = directOutputs[store] = DirectOutput{dot, loop, store};
}

void FastPathPlan::planNonTemporal(ArrayRef<StoreOp> stores) {
  llvm::SmallBitVector read;
  bool synchronises = false;
  plan.kernel->walk([&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    if (load)
      read |= getOrigins(load.getAddress());
    auto store = dyn_cast<StoreOp>(op);
    synchronises |= store && getUpdateKind(store);
    synchronises |= load ? load.getIsVolatile() : isa<AtomicRMWOp, AtomicCASOp, BarrierOp>(op);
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
    if (synchronises)
      obstacle = "it could overtake the kernel's atomics, barriers or volatile loads";
    else if (stores.size() > kMaxStores)
      obstacle = "the kernel has too many stores";
    else if (targets.count() != 1)
      obstacle = "its buffer is not known to be one parameter";
    else if (!llvm::all_of(value.loads, isContiguous))
      obstacle = "it is fused with a load whose rows are not contiguous";
    if (accept(store, "this store is never non-temporal, however large its output", obstacle))
      nonTemporal.insert(store);
  }
}

} // namespace ridge::cpu
