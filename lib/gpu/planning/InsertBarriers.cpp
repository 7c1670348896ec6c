#include "dialect/gpu/TensorMemory.h"
#include "lib/analysis/Access.h"
#include "lib/analysis/MemoryOrder.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/Exchange.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_INSERTBARRIERS
#include "lib/gpu/Passes.h.inc"

/// The pointer that `pointer` is a constant number of elements after, and that number.
static std::pair<Value, int64_t> splitOffConstant(Value pointer) {
  int64_t distance = 0;
  while (auto step = pointer.getDefiningOp<AddPtrOp>()) {
    std::optional<int64_t> offset = getConstantIntValue(step.getOffset());
    if (!offset || !llvm::isInt<32>(*offset))
      break;
    distance += *offset;
    pointer = step.getPointer();
  }
  return {pointer, distance};
}

/// Whether two views never overlap, because they lie side by side as the halves of the same rows
/// do. It holds across iterations too, since their common base is defined outside all loops.
static bool areApart(Value first, Value second) {
  Access one = Access::of(first, {}), other = Access::of(second, {});
  if (!one.isView() || !other.isView() || one.offsets || other.offsets ||
      one.shape() != other.shape() || !llvm::equal(one.strides, other.strides))
    return false;
  auto [root, start] = splitOffConstant(one.base);
  auto [otherRoot, otherStart] = splitOffConstant(other.base);
  if (root != otherRoot || !isa<func::FuncOp, RoleOp>(root.getParentRegion()->getParentOp()))
    return false;

  // Each row has `width` elements, and starts at a multiple of `period`.
  int64_t width = 1, period = 0;
  for (auto [axis, size] : llvm::enumerate(one.shape())) {
    std::optional<int64_t> stride = size == 1 ? 0 : one.constantStride(axis);
    if (!stride || !llvm::isInt<32>(*stride))
      return false;
    if (stride == 1)
      width += size - 1;
    else
      period = std::gcd(period, *stride);
  }
  int64_t distance = std::abs(start - otherStart);
  if (period != 0)
    distance = std::min(distance % period, period - distance % period);
  return distance >= width;
}

namespace {

/// A read or a write of a range of shared memory, or of global memory through some parameters.
struct MemoryUse {
  bool isWrite = false;
  int64_t begin = 0, end = 0;
  llvm::SmallBitVector origins;
  /// The address of a load or a store, and whether only one warp accesses each of its elements.
  Value address;
  bool isPrivate = false;
  /// Set for an atomic, and for a copy that gives the elements to other threads than its view's
  /// layout does.
  bool ignoresLayout = false;
  /// Whether the program's first thread makes the whole access.
  bool isOfFirstThread = false;
  /// Set where a release faces earlier accesses, or an acquire later ones. An atomic orders only
  /// what its own thread has done or has synchronised with, so the other threads need a barrier.
  bool ordersAll = false;
  /// The kind of an atomic whose result is unused, if atomics of that kind commute.
  std::optional<AtomicKind> commutes;
  /// The type of a tile in tensor memory, if each of its cells has one warp that moves it.
  Type privateTile;

  bool isGlobal() const { return begin == end; }

  bool conflictsWith(const MemoryUse &other) const {
    if (!isGlobal() || !other.isGlobal())
      return begin < other.end && other.begin < end && (isWrite || other.isWrite) &&
             !(privateTile && privateTile == other.privateTile && begin == other.begin);
    if (isOfFirstThread && other.isOfFirstThread)
      return false;
    if (ordersAll || other.ordersAll)
      return true;
    if (!origins.anyCommon(other.origins) || (commutes && commutes == other.commutes))
      return false;
    if (ignoresLayout || other.ignoresLayout)
      return isWrite || other.isWrite;
    return isWrite != other.isWrite && !(isPrivate && address == other.address) &&
           !areApart(address, other.address);
  }

  bool operator==(const MemoryUse &) const = default;
};

using MemoryUses = SmallVector<MemoryUse, 4>;

/// What an op does to memory that other threads use too.
struct Effects {
  /// Must not conflict with what came before.
  MemoryUses starts;
  /// Whether the op has a barrier of its own, between the two.
  bool synchronises = false;
  /// What later ops must not conflict with.
  MemoryUses leaves;
};

MemoryUse useBuffer(Value buffer, bool isWrite) {
  auto alloc = buffer.getDefiningOp<LocalAllocOp>();
  int64_t offset = alloc.getOffset().value_or(0);
  return {isWrite, offset, offset + alloc.getBytes()};
}

MemoryUse useMemDesc(Value memDesc, bool isWrite) {
  return useBuffer(getMemDesc(memDesc).getBuffer(), isWrite);
}

/// Each column of tensor memory counts as a byte before shared memory, and so do the mbarriers on
/// which the threads wait for their dots.
constexpr int64_t kFirstColumn = -1024, kDotMbarriers = -1;

MemoryUse useTensorMemory() { return {true, kFirstColumn, 0}; }

Effects getTransferEffects(RankedTensorType tile, int64_t column, bool isWrite) {
  int64_t begin = kFirstColumn + column;
  MemoryUses use = {{.isWrite = isWrite,
                     .begin = begin,
                     .end = begin + countTensorMemoryColumns(tile),
                     .privateTile = getLayout(tile).replicatedBits() ? nullptr : tile}};
  return {use, false, use};
}

/// With `byOwners`, the replicas of an element take no part.
MemoryUse useGlobal(Value address, bool isWrite, bool byOwners) {
  LinearLayout layout = getLayoutOrUniform(address);
  return {.isWrite = isWrite,
          .origins = getOrigins(address),
          .address = address,
          .isPrivate = layout.replicatedBits() < layout.warpSize(),
          .isOfFirstThread = byOwners && layout.threads().support() == 0};
}

MemoryUse useOrigins(llvm::SmallBitVector origins, bool isWrite) {
  return {.isWrite = isWrite, .origins = std::move(origins), .ignoresLayout = true};
}

template <typename Atomic>
Effects getAtomicEffects(Atomic op) {
  MemoryUse before = useOrigins(getOrigins(op.getAddress()), true);
  before.isOfFirstThread = getLayoutOrUniform(op.getAddress()).threads().support() == 0;
  if constexpr (std::is_same_v<Atomic, AtomicRMWOp>)
    if (op->use_empty() && op.getKind() != AtomicKind::Exchange &&
        op.getKind() != AtomicKind::Store)
      before.commutes = op.getKind();
  MemoryUse after = before;
  before.ordersAll = releases(op.getOrder());
  after.ordersAll = acquires(op.getOrder());
  return {{before}, false, {after}};
}

/// The effects of `op`, apart from those on its scratch memory. An asynchronous op is checked
/// against earlier accesses where it starts, but later accesses are checked against its wait.
Effects getOwnEffects(Operation *op) {
  auto immediate = [](const MemoryUse &use) { return Effects{{use}, false, {use}}; };
  auto landing = [](ValueRange buffers, bool isWrite) {
    Effects effects;
    for (Value buffer : buffers)
      effects.leaves.push_back(useBuffer(buffer, isWrite));
    return effects;
  };
  return TypeSwitch<Operation *, Effects>(op)
      .Case([&](LoadOp load) {
        return immediate(useGlobal(load.getAddress(), false, op->hasAttr(kScratchAttrName)));
      })
      .Case([&](StoreOp store) { return immediate(useGlobal(store.getAddress(), true, true)); })
      .Case<AtomicRMWOp, AtomicCASOp>([](auto atomic) { return getAtomicEffects(atomic); })
      // It may access anything, so it stays on its side of a release or an acquire.
      .Case([&](InlineAsmOp) { return immediate(MemoryUse()); })
      .Case([&](LocalLoadOp read) { return immediate(useMemDesc(read.getMemDesc(), false)); })
      .Case([&](LocalStoreOp write) { return immediate(useMemDesc(write.getMemDesc(), true)); })
      .Case([](AsyncCopyOp copy) {
        MemoryUse source = useGlobal(copy.getAddress(), false, true);
        // What it leaves conflicts only with a release, which every thread's copy must precede.
        return Effects{{useMemDesc(copy.getMemDesc(), true), source}, false, {MemoryUse()}};
      })
      .Case([&](AsyncWaitOp wait) { return landing(wait.getBuffers(), true); })
      .Case([](FallbackLoadOp copy) {
        MemoryUses both = {useMemDesc(copy.getMemDesc(), true),
                           useOrigins(getOrigins(copy.getAddress()), false)};
        return Effects{both, false, both};
      })
      .Case([](FallbackStoreOp copy) {
        MemoryUses both = {useMemDesc(copy.getMemDesc(), false),
                           useOrigins(getOrigins(copy.getAddress()), true)};
        return Effects{both, false, both};
      })
      .Case([&](TmaStoreWaitOp wait) { return landing(wait.getBuffers(), false); })
      .Case([](TmaStoreOp store) {
        if (store.getIsAsync())
          return Effects{.synchronises = true};
        llvm::SmallBitVector origins(store->getParentOfType<func::FuncOp>().getNumArguments());
        if (store.getMap().getLate())
          origins.set();
        else
          origins.set(store.getMap().getPointer());
        return Effects{
            {}, true, {useMemDesc(store.getMemDesc(), false), useOrigins(origins, true)}};
      })
      .Case<MbarrierInitOp, MbarrierInvalOp>(
          [&](auto change) { return immediate(useBuffer(change.getMbarriers(), true)); })
      .Case([&](MbarrierWaitOp wait) { return immediate(useBuffer(wait.getMbarriers(), false)); })
      .Case([](TmaGatherOp gather) {
        return Effects{{useBuffer(gather.getMbarriers(), true), MemoryUse(),
                        useMemDesc(gather.getMemDesc(), true)}};
      })
      .Case([](TmaLoadOp load) {
        // The load counts as a write to its mbarrier: a thread that is still waiting for one phase
        // would miss it if the next phase completed too.
        Effects effects{{useBuffer(load.getMbarriers(), true), MemoryUse()}};
        for (Value memDesc : load.getMemDescs())
          effects.starts.push_back(useMemDesc(memDesc, true));
        return effects;
      })
      .Case([](AsyncDotOp dot) {
        Effects effects{{useMemDesc(dot.getRhs(), false)}};
        if (getMemDesc(dot.getLhs()))
          effects.starts.push_back(useMemDesc(dot.getLhs(), false));
        return effects;
      })
      .Case([&](DotWaitOp wait) { return landing(wait.getBuffers(), false); })
      .Case([](TmemAllocOp alloc) {
        return Effects{
            {useBuffer(alloc.getSlot(), true)}, true, {useBuffer(alloc.getSlot(), false)}};
      })
      .Case([](TmemFreeOp) { return Effects{{useTensorMemory()}}; })
      .Case([](TmemStoreOp store) {
        return getTransferEffects(store.getValue().getType(), store.getColumn(), true);
      })
      .Case([](TmemLoadOp load) {
        return getTransferEffects(load.getType(), load.getColumn(), false);
      })
      .Case([](Tcgen05MmaOp dot) {
        Effects effects{{useTensorMemory()}};
        for (Value operand : dot->getOperands())
          if (getMemDesc(operand))
            effects.starts.push_back(useMemDesc(operand, false));
        return effects;
      })
      .Case([&](Tcgen05WaitOp wait) {
        // The next dot must not end a later phase of an mbarrier while a thread still waits here.
        Effects effects = landing(wait.getBuffers(), false);
        effects.leaves.push_back({false, kDotMbarriers, 0});
        return effects;
      })
      .Case<BarrierOp, FallbackArriveOp>([](auto) { return Effects{.synchronises = true}; })
      .Default(Effects());
}

Effects getEffects(Operation *op) {
  Effects effects = getOwnEffects(op);
  if (auto scratch = op->getAttrOfType<ScratchAttr>(kScratchAttrName)) {
    int64_t begin = scratch.getOffset(), end = begin + scratch.getBytes();
    effects.starts.push_back({true, begin, end});
    effects.synchronises = true;
    effects.leaves = {{false, begin, end}};
  }
  return effects;
}

/// Returns whether `uses` grew.
bool merge(MemoryUses &uses, const MemoryUses &more) {
  size_t before = uses.size();
  for (const MemoryUse &use : more)
    if (!llvm::is_contained(uses, use))
      uses.push_back(use);
  return uses.size() > before;
}

void insertBarrierBefore(Operation *op) {
  OpBuilder builder(op);
  if (!isa_and_present<BarrierOp>(op->getPrevNode()))
    BarrierOp::create(builder, op->getLoc());
}

/// `pending` holds what has been touched since the last barrier.
void visit(Operation *op, MemoryUses &pending);

MemoryUses visit(Region &region, MemoryUses pending) {
  for (Operation &op : region.getOps())
    visit(&op, pending);
  return pending;
}

void visit(Operation *op, MemoryUses &pending) {
  // Within a loop, the barrier that an earlier acquire needs would run on every iteration. So would
  // that for an operand written ahead of a loop that has a producer, and often no other barrier.
  bool isFed = isa<scf::ForOp>(op) && !op->getRegion(0).getOps<RingWaitOp>().empty();
  if (isa<RegionBranchOpInterface>(op) && !isMemoryEffectFree(op) &&
      llvm::any_of(pending, [&](const MemoryUse &use) {
        return use.ordersAll || (isFed && use.isWrite && !use.isGlobal());
      })) {
    insertBarrierBefore(op);
    pending.clear();
  }
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    MemoryUses otherwise = visit(branch.getElseRegion(), pending);
    pending = visit(branch.getThenRegion(), pending);
    merge(pending, otherwise);
  } else if (auto role = dyn_cast<RoleOp>(op)) {
    // Between roles only mbarriers order accesses.
    if (!pending.empty())
      insertBarrierBefore(op);
    pending.clear();
    visit(role.getRegion(), {});
  } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
    while (merge(pending, visit(loop.getRegion(), pending))) {
    }
  } else if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    MemoryUses entry = pending;
    do
      pending = visit(loop.getBefore(), entry);
    while (merge(entry, visit(loop.getAfter(), pending)));
  } else {
    Effects effects = getEffects(op);
    bool conflicts = llvm::any_of(effects.starts, [&](const MemoryUse &use) {
      return llvm::any_of(pending,
                          [&](const MemoryUse &other) { return use.conflictsWith(other); });
    });
    if (conflicts)
      insertBarrierBefore(op);
    if (conflicts || effects.synchronises)
      pending.clear();
    merge(pending, effects.leaves);
  }
}

struct InsertBarriers : impl::InsertBarriersBase<InsertBarriers> {
  void runOnOperation() override {
    if (failed(checkLayouts(getOperation())))
      return signalPassFailure();
    visit(getOperation().getBody(), {});
  }
};

} // namespace
} // namespace ridge::gpu
