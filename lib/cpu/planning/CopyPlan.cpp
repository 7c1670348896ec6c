#include "lib/cpu/planning/CopyPlan.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/TileExpression.h"

using namespace mlir;

namespace ridge::cpu {

static auto describe(StoreOp update) {
  return std::tuple(getUpdateKind(update), update->hasAttr(kFloatBitsAttr),
                    getElementTypeOrSelf(update.getValue()));
}

/// Whether loaded indices send neighbouring elements to places of their own, so that threads may
/// write the same cache lines.
static bool scatters(StoreOp store) {
  Access access = *Access::of(store);
  if (!access.offsets)
    return false;
  int axis = getVectorAxis(access.shape());
  llvm::SmallSetVector<Value, 16> sources;
  sources.insert(access.offsets);
  for (size_t next = 0; next < sources.size(); ++next)
    if (Operation *op = sources[next].getDefiningOp(); op && isElementwise(op))
      sources.insert_range(op->getOperands());
  return guessSpread(TileRef::of(access.offsets), axis) == Spread::Far &&
         llvm::any_of(sources, [](Value tile) { return tile.getDefiningOp<LoadOp>(); });
}

CopyPlan::CopyPlan(func::FuncOp kernel, bool isEnabled) {
  bool hasDot = false, mayCopy = isEnabled;
  llvm::SmallBitVector accessed(kernel.getNumArguments());
  kernel.walk([&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    auto store = dyn_cast<StoreOp>(op);
    bool isAtomic = isa<AtomicRMWOp, AtomicCASOp>(op), isUpdate = store && getUpdateKind(store);
    hasDot |= isa<DotOp>(op);
    mayContend |= isAtomic || isUpdate || (store && scatters(store));
    mayCopy &= !isAtomic && !(load && load.getIsVolatile());
    if (!load && !store)
      return;
    llvm::SmallBitVector origins = getOrigins(op->getOperand(0));
    mayCopy &= !mayComeFromInteger(op->getOperand(0)) && (!isUpdate || origins.count() == 1);
    if (isUpdate)
      updates[origins.find_first()].push_back(store);
    else
      accessed |= origins;
  });
  mayContend &= !hasDot;
  auto isUpdatedInOneWay = [&](const auto &entry) {
    return !accessed[entry.first] && llvm::all_equal(llvm::map_to_vector(entry.second, describe));
  };
  if (!mayContend || !mayCopy || !llvm::all_of(updates, isUpdatedInOneWay))
    updates.clear();
  llvm::append_range(others, accessed.set_bits());
}

} // namespace ridge::cpu
