#include "dialect/ridge/Descriptors.h"
#include "lib/analysis/Access.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/gpu/planning/TmaLoader.h"
#include "lib/gpu/planning/TmaStores.h"
#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_COPYDESCRIPTORS
#include "lib/gpu/Passes.h.inc"

/// A larger tile could leave the kernel without enough shared memory to launch.
static constexpr int64_t kMaxTileBytes = 128 * 1024;

static void copyIn(LoadOp load, const TmaBox &box, const CompileOptions &options) {
  AsyncLoad asyncLoad = redirectToShared({.load = load, .box = box}, options);
  TmaLoader feed(asyncLoad);
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  Value stage = makeInteger(builder, builder.getI32Type(), 0);
  feed.begin(builder, /*numStages=*/1);
  feed.copy(builder, /*state=*/{}, stage, feed.getGuard());
  feed.wait(builder, stage, feed.getInitialParity(builder));
  feed.end(builder);
}

/// TMA gains nothing where threads can move 16-byte vectors straight to or from their registers.
static bool gainsFromTma(Operation *access) {
  Type tile = Access::of(access)->type;
  if (!hasLayout(tile))
    return false;
  unsigned widest = std::min<unsigned>(layout::kMaxVectorBytes / getElementBytes(tile),
                                       getLayout(tile).numRegisters());
  return getVector(access).getLength() < widest ||
         llvm::any_of(access->getUsers(), llvm::IsaPred<LocalStoreOp>);
}

static StringRef findObstacle(Operation *access, TmaBox &box) {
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
      if (isa<LoadOp, StoreOp>(op) && isDescriptorAccess(op) && gainsFromTma(op))
        accesses.push_back(op);
    });
    if (!hasTma(options) || accesses.empty())
      return;
    for (Operation *access : accesses) {
      TmaBox box;
      if (StringRef obstacle = findObstacle(access, box); !obstacle.empty())
        remarkOnDescriptor(access, obstacle);
      else if (auto load = dyn_cast<LoadOp>(access))
        copyIn(load, box, options);
      else
        storeByTma(cast<StoreOp>(access), box, /*isAsync=*/false);
    }
    eraseDeadOps(getOperation());
  }
};
} // namespace

} // namespace ridge::gpu
