#include "lib/cpu/planning/FusionPlan.h"

#include "lib/cpu/planning/DotBlocking.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace ridge::cpu {

/// Recomputing this many instructions in a second nest costs about as much as writing the tile to
/// the arena and reading it back.
static constexpr int kMaxSharedCost = 4;
/// A nest divides a flat index only once for each run, so a few nests may all do that.
static constexpr size_t kMaxSitesOfFlatIndex = 4;
/// The most that is recomputed under a broadcast or in a deeper loop. It admits typical offsets and
/// masks, most of which LLVM then hoists out of the innermost loop.
static constexpr int kMaxRepeatedCost = 8;
/// Bounds the recursion that evaluates a tile, however long a chain of ops the kernel has.
static constexpr int kMaxDepth = 128;

namespace {

/// The size of a tile's expression if all its pointwise operands, and theirs, were fused into it.
struct InlinedSize {
  int cost = 1;
  int depth = 0;
  bool hasLoad = false, hasDivision = false;
};

/// Where a tile is needed.
struct Uses {
  /// The ops in whose nests it is evaluated.
  llvm::SmallSetVector<Operation *, 2> sites;
  /// Whether a site needs an element more than once: through a broadcast, or in a deeper loop.
  bool isRepeated = false;
  /// Whether a site writes memory in a way that no alias check at run time can prove harmless, as
  /// an atomic does.
  bool isBesideWrites = false;
  bool needsMemory = false;
};

class FusionPlanner {
public:
  FusionPlanner(const Machine &machine, bool isEnabled) : machine(machine), isEnabled(isEnabled) {}

  DenseSet<Value> run(func::FuncOp kernel) {
    int writes = 0;
    kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
      writesBefore[op] = writes;
      // A volatile load counts as a write: it may be the flag that guards other data, so fusion
      // must not move a load across it.
      auto load = dyn_cast<LoadOp>(op);
      writes += load ? load.getIsVolatile() : isa<StoreOp, AtomicRMWOp, AtomicCASOp, BarrierOp>(op);
      if (isPointwise(op))
        for (Value result : op->getResults())
          sizes[result] = measure(result);
    });
    kernel.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) { decide(op); });
    return std::move(stored);
  }

private:
  InlinedSize measure(Value tile) {
    Operation *op = tile.getDefiningOp();
    // A broadcast's source adds nothing, since it is either cheap or will be stored.
    bool isBroadcast = isa<BroadcastOp>(op);
    InlinedSize size{getCost(op) + isBroadcast, 1, isa<LoadOp>(op),
                     isa<arith::DivSIOp, arith::RemSIOp>(op)};
    for (const TileRef &input : getInputs(TileRef::of(tile))) {
      InlinedSize before = sizes.lookup(input.value);
      size.depth = std::max(size.depth, before.depth % kMaxDepth + 1);
      if (!isBroadcast) {
        size.cost = std::min(size.cost + before.cost, kMaxRepeatedCost + 1);
        size.hasLoad |= before.hasLoad;
        size.hasDivision |= before.hasDivision;
      }
    }
    return size;
  }

  /// Whether `op` has no nest of its own, so that its users' nests evaluate its operands.
  bool isFused(Operation *op) { return isa<ViewOp>(op) || isAbsorbedByDot(op) || isPointwise(op); }

  bool isAbsorbedByDot(Operation *op) {
    if (!isa<PermuteOp>(op) || !op->hasOneUse())
      return false;
    auto dot = dyn_cast<DotOp>(*op->user_begin());
    if (!dot || dot.getAccumulator() == op->getResult(0))
      return false;
    DotBlocking blocking(dot, machine);
    return dot.getLhs() == op->getResult(0) ? blocking.isLhsTransposed : blocking.isRhsTransposed;
  }

  static bool isInDeeperLoop(Operation *user, Value tile) {
    for (Operation *op = user; op->getParentRegion() != tile.getParentRegion();)
      if (isa<LoopLikeOpInterface>(op = op->getParentOp()))
        return true;
    return false;
  }

  void addUse(Uses &all, OpOperand &use) {
    Operation *user = use.getOwner();
    all.isRepeated |= isa<BroadcastOp>(user) || isInDeeperLoop(user, use.get());
    if (!isFused(user)) {
      all.sites.insert(user);
      all.isBesideWrites |= isa<AtomicRMWOp, AtomicCASOp>(user);
      // A carried tile is best computed straight into its place, which takes a nest of its own.
      all.needsMemory |= isa<scf::SCFDialect>(user->getDialect()) && sizes.lookup(use.get()).cost;
      return;
    }
    all.needsMemory |= picksFromMemory(user) && use.getOperandNumber() == 0;
    for (Value result : user->getResults()) {
      if (stored.contains(result)) {
        all.sites.insert(user);
        continue;
      }
      const Uses &inherited = uses[result];
      all.sites.insert_range(inherited.sites);
      all.isRepeated |= inherited.isRepeated;
      all.isBesideWrites |= inherited.isBesideWrites;
    }
  }

  bool mustStore(Value tile, const Uses &all) {
    Operation *op = tile.getDefiningOp();
    if (!isFused(op) || all.needsMemory)
      return true;
    if (!isPointwise(op))
      return false;
    auto followsWrite = [&](Operation *site) { return writesBefore[site] != writesBefore[op]; };
    if (auto load = dyn_cast<LoadOp>(op))
      if (load.getIsVolatile() || all.isBesideWrites || llvm::any_of(all.sites, followsWrite))
        return true;

    InlinedSize size = sizes[tile];
    if (size.depth == kMaxDepth)
      return true;
    if (getCost(op) == 0)
      return false;
    bool isFlatIndex =
        size.hasDivision && !size.hasLoad && isa<IntegerType>(getElementTypeOrSelf(tile));
    return !isEnabled ||
           (all.sites.size() > (isFlatIndex ? kMaxSitesOfFlatIndex : 1) &&
            size.cost > kMaxSharedCost) ||
           (all.isRepeated && (size.hasLoad || size.hasDivision || size.cost > kMaxRepeatedCost));
  }

  void decide(Operation *op) {
    for (Region &region : op->getRegions())
      for (Block &block : region)
        stored.insert_range(llvm::make_filter_range(block.getArguments(), isTile));
    for (Value result : op->getResults()) {
      if (!isTile(result) && !isa<ViewOp>(op))
        continue;
      Uses all;
      for (OpOperand &use : result.getUses())
        addUse(all, use);
      if (mustStore(result, all))
        stored.insert(result);
      uses[result] = std::move(all);
    }
  }

  const Machine &machine;
  bool isEnabled;
  DenseMap<Operation *, int> writesBefore;
  DenseMap<Value, InlinedSize> sizes;
  DenseMap<Value, Uses> uses;
  DenseSet<Value> stored;
};

} // namespace

bool FusedExpression::readsOnlyLines(int rowLoop, int columnLoop) const {
  auto isLine = [&](const TileRef &tile) {
    return !(tile.dependsOn(rowLoop) && tile.dependsOn(columnLoop)) &&
           !tile.dependsOn(TileRef::kComputed);
  };
  return llvm::all_of(stored, isLine) && llvm::all_of(loads, isLine);
}

FusionPlan::FusionPlan(func::FuncOp kernel, const Machine &machine, bool isEnabled)
    : stored(FusionPlanner(machine, isEnabled).run(kernel)) {}

bool FusionPlan::hasGatheredRows(const Access &access) const {
  auto rows = access.offsets ? access.offsets.getDefiningOp<BroadcastOp>() : nullptr;
  return rows && !isStored(rows) &&
         rows.getSource().getType().getDimSize(getVectorAxis(access.shape())) == 1;
}

FusedExpression FusionPlan::collectPlaces(StoreOp store) const {
  return store.getMask() ? collect({store.getAddress(), store.getMask()})
                         : collect({store.getAddress()});
}

FusedExpression FusionPlan::collect(ArrayRef<Value> roots, ArrayRef<Value> defines) const {
  FusedExpression expression;
  DenseMap<Value, SmallVector<TileRef, 1>> seen;
  SmallVector<TileRef> pending;
  for (Value root : roots) {
    if (auto view = root.getDefiningOp<ViewOp>())
      root = view.getOffsets();
    if (root && isTile(root))
      pending.push_back(TileRef::of(root));
  }

  while (!pending.empty()) {
    TileRef tile = pending.pop_back_val();
    if (llvm::is_contained(seen[tile.value], tile))
      continue;
    seen[tile.value].push_back(tile);
    if (isStored(tile.value) && !llvm::is_contained(defines, tile.value)) {
      expression.stored.push_back(tile);
      continue;
    }
    Operation *op = tile.value.getDefiningOp();
    if (isa<LoadOp>(op))
      expression.loads.push_back(tile);
    if (isa<arith::CmpIOp>(op))
      expression.comparisons.push_back(tile);
    expression.cost += getCost(op);
    expression.hasPolynomial |= isPolynomial(op);
    pending.append(getInputs(tile));
  }
  return expression;
}

} // namespace ridge::cpu
