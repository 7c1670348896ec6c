#include "dialect/ridge/Descriptors.h"
#include "lib/analysis/Access.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/BulkFeed.h"
#include "lib/gpu/planning/Staging.h"
#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_COPYDESCRIPTORS
#include "lib/gpu/Passes.h.inc"

/// A larger tile could leave the kernel without enough shared memory to launch.
static constexpr int64_t kMaxTileBytes = 128 * 1024;

static void copyIn(LoadOp load, const Box &box, const CompileOptions &options) {
  Stream stream = detach({.load = load, .box = box}, options);
  BulkFeed feed(stream);
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  Value slot = makeInteger(builder, builder.getI32Type(), 0);
  feed.begin(builder, /*numSlots=*/1);
  feed.copy(builder, /*state=*/{}, slot, feed.getGuard());
  feed.wait(builder, slot, feed.getInitialParity(builder));
  feed.end(builder);
}

static void copyOut(StoreOp store, const Box &box) {
  BitMatrix placement = box.getPlacement();
  WriteOp write = stage(store.getValue(), placement, kPanelAlignment);
  WindowOp window = getWindow(write.getWindow());
  for (Operation *op : std::array<Operation *, 3>{window.getAlloc(), window, write})
    op->moveBefore(store);

  ImplicitLocOpBuilder builder(store.getLoc(), store);
  Box::Place place = box.locate(builder, {});
  Value guard = arith::AndIOp::create(builder, HasMapsOp::create(builder), place.isValid);
  auto coordinates = llvm::map_to_vector(place.coordinates, [&](Value wide) {
    return builder.createOrFold<arith::TruncIOp>(builder.getI32Type(), wide);
  });
  auto branch = scf::IfOp::create(builder, guard, /*withElseRegion=*/true);
  builder.setInsertionPointToStart(branch.thenBlock());
  BulkStoreOp::create(builder, box.getMap(placement), coordinates, window);
  builder.setInsertionPointToStart(branch.elseBlock());
  RolledStoreOp::create(builder, store.getAddress(), window, box.getWholeVectors(store));
  store.erase();
}

/// Threads that move whole vectors between memory and their registers are as fast on their own.
static bool gainsFromBulkCopy(Operation *access) {
  Type tile = Access::of(access)->type;
  if (!hasLayout(tile))
    return false;
  unsigned widest = std::min<unsigned>(layout::kMaxVectorBytes / getElementBytes(tile),
                                       getLayout(tile).numRegisters());
  return getVector(access).getLength() < widest ||
         llvm::any_of(access->getUsers(), llvm::IsaPred<WriteOp>);
}

static StringRef findObstacle(Operation *access, Box &box) {
  if (StringRef obstacle = box.match(access); !obstacle.empty())
    return obstacle;
  if (auto load = dyn_cast<LoadOp>(access); load && !fillsWithZeros(load))
    return "it pads with NaN; pad with zeros, and use tl.where afterwards";
  if (box.tile.getNumElements() * getElementBytes(box.tile) > kMaxTileBytes)
    return "make its block 128 KiB or less";
  return "";
}

namespace {
struct CopyDescriptors : impl::CopyDescriptorsBase<CopyDescriptors> {
  void runOnOperation() override {
    CompileOptions options = getOptions(getOperation());
    SmallVector<Operation *> accesses;
    getOperation().walk([&](Operation *op) {
      if (isa<LoadOp, StoreOp>(op) && isDescriptorAccess(op) && gainsFromBulkCopy(op))
        accesses.push_back(op);
    });
    if (!hasBulkCopies(options) || accesses.empty())
      return;
    for (Operation *access : accesses) {
      Box box;
      if (StringRef obstacle = findObstacle(access, box); !obstacle.empty())
        remarkOnDescriptor(access, obstacle);
      else if (auto load = dyn_cast<LoadOp>(access))
        copyIn(load, box, options);
      else
        copyOut(cast<StoreOp>(access), box);
    }
    eraseDeadOps(getOperation());
  }
};
} // namespace

} // namespace ridge::gpu
