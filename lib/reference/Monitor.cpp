#include "lib/reference/Monitor.h"

#include "lib/analysis/MemoryOrder.h"
#include "lib/transforms/RunPasses.h"

#include "mlir/Analysis/SliceWalk.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace ridge::reference {

using Kind = GlobalAccess::Kind;

/// The interpreter's IR is not optimised, so it may compute values that nothing needs.
static bool isResultNeeded(Operation *atomic) {
  SetVector<Operation *> users(atomic->user_begin(), atomic->user_end());
  for (size_t next = 0; next < users.size(); ++next) {
    Operation *user = users[next];
    // A call is a watchpoint, and watching must not change what is reported.
    if (!isa<func::CallOp>(user) &&
        (user->hasTrait<OpTrait::IsTerminator>() || !isMemoryEffectFree(user)))
      return true;
    users.insert_range(user->getUsers());
  }
  return false;
}

/// The back ends read a scalar anew in each iteration of a `while` that keeps its address, so such
/// a load may wait for a flag as a volatile one does.
static bool polls(LoadOp load) {
  auto loop = load->getParentOfType<scf::WhileOp>();
  auto isInvariant = [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (loop.isDefinedOutsideOfLoop(value))
      return WalkContinuation::skip();
    return op && isMemoryEffectFree(op) && op->getNumRegions() == 0
               ? WalkContinuation::advanceTo(op->getOperands())
               : WalkContinuation::interrupt();
  };
  return loop && getShape(load.getType()).empty() &&
         !walkSlice(load.getAddress(), isInvariant).wasInterrupted();
}

template <typename Atomic>
static GlobalAccess describeAtomic(Atomic op, std::optional<AtomicKind> kind = {}) {
  bool isWide = op.getScope() != MemoryScope::Program;
  return {.kind = Kind::Atomic,
          .isRelease = isWide && releases(op.getOrder()),
          .isAcquire = isWide && acquires(op.getOrder()),
          .isResultUsed = isResultNeeded(op),
          .isExchange = kind == AtomicKind::Exchange,
          .isCompareAndSwap = isa<AtomicCASOp>(*op),
          .accumulates = kind == AtomicKind::Add || kind == AtomicKind::Xor};
}

static DenseMap<Operation *, GlobalAccess> listAccesses(func::FuncOp kernel) {
  DenseMap<Operation *, GlobalAccess> accesses;
  kernel.walk([&](Operation *op) {
    GlobalAccess access;
    if (auto load = dyn_cast<LoadOp>(op); load && (load.getIsVolatile() || polls(load)))
      access = {.kind = Kind::Atomic, .isVolatile = true};
    else if (auto update = dyn_cast<AtomicRMWOp>(op))
      access = describeAtomic(update, update.getKind());
    else if (auto swap = dyn_cast<AtomicCASOp>(op))
      access = describeAtomic(swap);
    else if (isa<StoreOp>(op))
      access.kind = Kind::Store;
    else if (!isa<LoadOp>(op))
      return;
    access.site = reinterpret_cast<uint64_t>(op);
    accesses[op] = access;
  });
  return accesses;
}

static Message describeSite(uint64_t site, const std::string &text) {
  return describeAt(reinterpret_cast<Operation *>(site)->getLoc(), text);
}

Monitor::Monitor(func::FuncOp kernel, ArrayRef<KernelParameter> parameters, const Launch &given)
    : accesses(listAccesses(kernel)),
      launch(given.grid, CheckedArray::listFor(parameters, given),
             llvm::any_of(llvm::make_second_range(accesses), std::mem_fn(&GlobalAccess::acquires)),
             describeSite, given.inspection) {}

} // namespace ridge::reference
