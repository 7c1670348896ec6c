#include "lib/gpu/planning/TmaStores.h"

#include "dialect/ridge/CacheHints.h"
#include "dialect/ridge/Descriptors.h"
#include "lib/analysis/Access.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AllocateShared.h"
#include "lib/gpu/planning/Exchange.h"
#include "lib/gpu/planning/SharedBuffers.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_OVERLAPSTORES
#include "lib/gpu/Passes.h.inc"

LocalStoreOp storeByTma(StoreOp store, const TmaBox &box, bool isAsync) {
  BitMatrix sharedLayout = box.getSharedLayout();
  // The way through shared memory makes a layout conversion unnecessary.
  auto convert = store.getValue().getDefiningOp<ConvertLayoutOp>();
  LocalStoreOp write = storeToShared(convert ? convert.getSource() : store.getValue(), sharedLayout,
                                     kPanelAlignment);
  MemDescOp memDesc = getMemDesc(write.getMemDesc());
  for (Operation *op : std::array<Operation *, 3>{memDesc.getAlloc(), memDesc, write})
    op->moveBefore(store);

  ImplicitLocOpBuilder builder(store.getLoc(), store);
  TmaBox::Position place = box.locate(builder, {});
  Value guard = arith::AndIOp::create(builder, HasTensorMapsOp::create(builder), place.isValid);
  auto coordinates = llvm::map_to_vector(place.coordinates, [&](Value wide) {
    return builder.createOrFold<arith::TruncIOp>(builder.getI32Type(), wide);
  });
  Value rows = box.buildRows(builder, {}), view = box.buildPlainView(builder, store.getAddress());
  auto branch = scf::IfOp::create(builder, guard, /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.thenBlock());
  TmaStoreOp::create(builder, box.getMap(sharedLayout), coordinates, memDesc, isAsync, rows);
  builder.setInsertionPointToStart(branch.elseBlock());
  FallbackStoreOp::create(builder, view, memDesc, box.getWholeVectors(store), rows);
  store.erase();
  return write;
}

/// Whether nothing in the kernel can tell when `store` takes effect.
static bool mayFinishLate(func::FuncOp kernel, StoreOp store) {
  llvm::SmallBitVector origins = getOrigins(store.getAddress());
  auto check = [&](Operation *op) {
    bool observes =
        TypeSwitch<Operation *, bool>(op)
            .Case<LoadOp, AsyncCopyOp, FallbackLoadOp, FallbackStoreOp>(
                [&](auto access) { return getOrigins(access.getAddress()).anyCommon(origins); })
            // Stores through descriptors, such as the parts of one tile, promise no order.
            .Case([&](StoreOp other) {
              return other != store && !(isDescriptorAccess(other) && isDescriptorAccess(store)) &&
                     getOrigins(other.getAddress()).anyCommon(origins);
            })
            .Case<AtomicRMWOp, AtomicCASOp, BarrierOp>([](auto) { return true; })
            .Default(false);
    return observes ? WalkResult::interrupt() : WalkResult::advance();
  };
  return !kernel.walk(check).wasInterrupted();
}

/// TMA is sure to pay if the tile passes through shared memory anyway, and its guard will hold.
static bool suitsTma(StoreOp store, const CompileOptions &options) {
  auto convert = store.getValue().getDefiningOp<ConvertLayoutOp>();
  CacheHints hints = CacheHints::of(store);
  bool isAligned = getVector(store).getUniform() * getElementBytes(store.getValue().getType()) ==
                   layout::kMaxVectorBytes;
  return convert && convert->hasOneUse() && Exchange::of(convert) && hints.modifier.empty() &&
         hints.eviction.empty() &&
         (isDescriptorAccess(store) || (isAligned && options.isEnabled("host-maps")));
}

namespace {

/// The stores of one block. Each has a buffer of its own, and one wait frees them all.
struct BlockStores {
  SmallVector<std::pair<StoreOp, TmaBox>, 1> stores;

  /// `outermost` is the op of the role that holds the block, or null for the role's own.
  SmallVector<Value> overlap(Operation *outermost) const {
    SmallVector<LocalStoreOp> writes;
    SmallVector<Value> buffers;
    for (const auto &[store, box] : stores) {
      writes.push_back(storeByTma(store, box, /*isAsync=*/true));
      buffers.push_back(getMemDesc(writes.back().getMemDesc()).getBuffer());
    }
    if (!outermost)
      return buffers;
    for (Value buffer : buffers)
      buffer.getDefiningOp()->moveBefore(outermost);
    OpBuilder builder(writes.front());
    TmaStoreWaitOp::create(builder, writes.front().getLoc(), buffers);
    return buffers;
  }
};

struct OverlapStores : impl::OverlapStoresBase<OverlapStores> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    auto roles = llvm::to_vector(kernel.getOps<RoleOp>());
    if (roles.empty())
      return;
    CompileOptions options = getOptions(kernel);
    Block *body = roles.back().getBody();
    llvm::MapVector<Block *, BlockStores> blocks;
    body->walk([&](StoreOp store) {
      TmaBox box;
      if (suitsTma(store, options) && box.match(store).empty() && mayFinishLate(kernel, store))
        blocks[store->getBlock()].stores.emplace_back(store, box);
    });
    if (blocks.empty())
      return;
    changeIfItFits(kernel, [&] {
      SmallVector<Value> buffers;
      for (const auto &[block, stores] : blocks)
        buffers.append(
            stores.overlap(block == body ? nullptr : body->findAncestorOpInBlock(block->front())));
      OpBuilder builder(body->getTerminator());
      TmaStoreWaitOp::create(builder, kernel.getLoc(), buffers);
      eraseDeadOps(kernel);
    });
  }
};

} // namespace
} // namespace ridge::gpu
