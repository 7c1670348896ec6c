#include "lib/analysis/PointerOrigins.h"
#include "lib/cpu/Passes.h"
#include "lib/cpu/ir/Ops.h"
#include "lib/cpu/planning/TileExpression.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_DELAYSTORES
#include "lib/cpu/Passes.h.inc"

/// A store is delayed if the one after it has at least this many times its elements.
static constexpr int64_t kMinSizeRatio = 16;

static int64_t countElements(StoreOp store) {
  return ShapedType::getNumElements(getShape(store.getValue().getType()));
}

static bool isPlain(StoreOp store) {
  return store && !getUpdateKind(store) && !store->hasAttr(kDelayedAttr);
}

static void overtakeSmallStores(StoreOp large) {
  if (!isPlain(large) || !isPointwise(large.getValue().getDefiningOp()))
    return;
  for (Operation *op = large->getPrevNode(), *earlier; op; op = earlier) {
    earlier = op->getPrevNode();
    if (isMemoryEffectFree(op))
      continue;
    auto small = dyn_cast<StoreOp>(op);
    if (!isPlain(small) || kMinSizeRatio * countElements(small) > countElements(large) ||
        getOrigins(small.getAddress()).anyCommon(getOrigins(large.getAddress())))
      return;
    small->moveAfter(large);
    small->setAttr(kDelayedAttr, UnitAttr::get(small.getContext()));
  }
}

namespace {

struct DelayStores : impl::DelayStoresBase<DelayStores> {
  void runOnOperation() override {
    SmallVector<StoreOp> stores;
    getOperation().walk([&](StoreOp store) { stores.push_back(store); });
    llvm::for_each(stores, overtakeSmallStores);
  }
};

} // namespace

} // namespace ridge::cpu
