#include "lib/gpu/planning/TmaStores.h"

#include "dialect/ridge/CacheHints.h"
#include "dialect/ridge/Descriptors.h"
#include "lib/analysis/Access.h"
#include "lib/analysis/PointerOrigins.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AllocateShared.h"
#include "lib/gpu/planning/Exchange.h"
#include "lib/gpu/planning/Rings.h"
#include "lib/gpu/planning/SharedBuffers.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_OVERLAPSTORES
#include "lib/gpu/Passes.h.inc"

LocalStoreOp storeByTma(StoreOp store, TmaBox box, bool isAsync) {
  BitMatrix sharedLayout = box.getSharedLayout();
  // The way through shared memory makes a layout conversion unnecessary.
  auto convert = store.getValue().getDefiningOp<ConvertLayoutOp>();
  LocalStoreOp write = storeToShared(convert ? convert.getSource() : store.getValue(), sharedLayout,
                                     kPanelAlignment);
  MemDescOp memDesc = getMemDesc(write.getMemDesc());
  for (Operation *op : std::array<Operation *, 3>{memDesc.getAlloc(), memDesc, write})
    op->moveBefore(store);

  ImplicitLocOpBuilder builder(store.getLoc(), store);
  box.obtainMap(builder, sharedLayout);
  TmaBox::Position place = box.locate(builder, {});
  auto coordinates = llvm::map_to_vector(place.coordinates, [&](Value wide) {
    return builder.createOrFold<arith::TruncIOp>(builder.getI32Type(), wide);
  });
  Value rows = box.buildRows(builder, {}), view = box.buildPlainView(builder, store.getAddress());
  auto branch = scf::IfOp::create(builder, place.isValid, /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.thenBlock());
  TmaStoreOp::create(builder, box.getMap(sharedLayout), coordinates, memDesc, isAsync, rows);
  builder.setInsertionPointToStart(branch.elseBlock());
  FallbackStoreOp::create(builder, view, memDesc, box.getWholeVectors(store), rows);
  store.erase();
  return write;
}

/// Whether nothing in the kernel can tell when `store` takes effect.
static bool mayFinishLate(func::FuncOp kernel, StoreOp store) {
  PointerTracer trace = getTracer(kernel);
  llvm::SmallBitVector origins = trace(store.getAddress());
  auto check = [&](Operation *op) {
    bool observes =
        TypeSwitch<Operation *, bool>(op)
            .Case<LoadOp, AsyncCopyOp, FallbackLoadOp, FallbackStoreOp>(
                [&](auto access) { return trace(access.getAddress()).anyCommon(origins); })
            // Stores through descriptors, such as the parts of one tile, promise no order.
            .Case([&](StoreOp other) {
              return other != store && !(isDescriptorAccess(other) && isDescriptorAccess(store)) &&
                     trace(other.getAddress()).anyCommon(origins);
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

/// The stores of one block. Each has a buffer of its own, and one wait frees them all. Or else they
/// take turns: each waits for the one before it, and so can have the same memory.
struct BlockStores {
  SmallVector<std::pair<StoreOp, TmaBox>, 1> stores;

  /// `outermost` is the op of the role that holds the block, or null for the role's own.
  SmallVector<Value> overlap(Operation *outermost, bool takeTurns) const {
    SmallVector<LocalStoreOp> writes;
    SmallVector<Value> buffers;
    for (const auto &[store, box] : stores) {
      MemDescOp memDesc =
          getMemDesc(writes.emplace_back(storeByTma(store, box, /*isAsync=*/true)).getMemDesc());
      auto *spare = llvm::find_if(buffers, [&](Value buffer) {
        return takeTurns &&
               buffer.getDefiningOp<LocalAllocOp>().getBytes() >= memDesc.getAlloc().getBytes();
      });
      if (spare == buffers.end())
        buffers.push_back(memDesc.getBuffer());
      else
        IRRewriter(memDesc.getContext()).replaceOp(memDesc.getAlloc(), *spare);
    }
    if (outermost)
      for (Value buffer : buffers)
        buffer.getDefiningOp()->moveBefore(outermost);
    for (LocalStoreOp write : writes) {
      OpBuilder builder(write);
      if (takeTurns)
        TmaStoreWaitOp::create(builder, write.getLoc(), getMemDesc(write.getMemDesc()).getBuffer());
      else if (outermost && write == writes.front())
        TmaStoreWaitOp::create(builder, write.getLoc(), buffers);
    }
    return buffers;
  }
};

llvm::MapVector<Block *, BlockStores> findStores(func::FuncOp kernel, Block *consumers) {
  CompileOptions options = getOptions(kernel);
  llvm::MapVector<Block *, BlockStores> blocks;
  consumers->walk([&](StoreOp store) {
    TmaBox box;
    if (suitsTma(store, options) && box.match(store).empty() && mayFinishLate(kernel, store))
      blocks[store->getBlock()].stores.emplace_back(store, box);
  });
  return blocks;
}

/// Returns false, changing nothing, if shared memory is too small.
bool overlapStores(func::FuncOp kernel, bool takeTurns) {
  Block *body = llvm::to_vector(kernel.getOps<RoleOp>()).back().getBody();
  llvm::MapVector<Block *, BlockStores> blocks = findStores(kernel, body);
  return blocks.empty() || changeIfItFits(kernel, [&] {
           SmallVector<Value> buffers;
           for (const auto &[block, stores] : blocks)
             buffers.append(stores.overlap(
                 block == body ? nullptr : body->findAncestorOpInBlock(block->front()), takeTurns));
           OpBuilder builder(body->getTerminator());
           TmaStoreWaitOp::create(builder, kernel.getLoc(), buffers);
           eraseDeadOps(kernel);
         });
}

struct OverlapStores : impl::OverlapStoresBase<OverlapStores> {
  void runOnOperation() override {
    if (!getOperation().getOps<RoleOp>().empty() &&
        !overlapStores(getOperation(), /*takeTurns=*/false))
      overlapStores(getOperation(), /*takeTurns=*/true);
  }
};

} // namespace
} // namespace ridge::gpu
