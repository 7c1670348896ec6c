#include "lib/cpu/planning/CopyPlan.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/ir/Ops.h"

using namespace mlir;

namespace ridge::cpu {

static auto describe(StoreOp update) {
  return std::tuple(getUpdateKind(update), update->hasAttr(kFloatBitsAttr),
                    getElementTypeOrSelf(update.getValue()));
}

CopyPlan::CopyPlan(func::FuncOp kernel, bool isEnabled) {
  bool hasDot = false, mayCopy = isEnabled;
  llvm::SmallBitVector accessed(kernel.getNumArguments());
  kernel.walk([&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    auto store = dyn_cast<StoreOp>(op);
    bool isAtomic = isa<AtomicRMWOp, AtomicCASOp>(op), isUpdate = store && getUpdateKind(store);
    hasDot |= isa<DotOp>(op);
    mayContend |= isAtomic || isUpdate;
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
