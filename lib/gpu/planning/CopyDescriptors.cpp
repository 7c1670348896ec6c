#include "dialect/ridge/Descriptors.h"
#include "lib/analysis/Access.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AllocateShared.h"
#include "lib/gpu/planning/SharedBuffers.h"
#include "lib/gpu/planning/TmaLoader.h"
#include "lib/gpu/planning/TmaStores.h"
#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_COPYDESCRIPTORS
#include "lib/gpu/Passes.h.inc"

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

static StringRef findObstacle(Operation *access, int64_t mostBytes, TmaBox &box) {
  if (StringRef obstacle = box.match(access); !obstacle.empty())
    return obstacle;
  if (auto load = dyn_cast<LoadOp>(access); load && !fillsWithZeros(load))
    return "it pads with NaN; pad with zeros, and use tl.where afterwards";
  if (box.tile.getNumElements() * getElementBytes(box.tile) > mostBytes)
    return "shared memory has no room for its block; make that smaller";
  return "";
}

static SmallVector<Operation *> findAccesses(func::FuncOp kernel) {
  SmallVector<Operation *> accesses;
  kernel.walk([&](Operation *op) {
    if (isa<LoadOp, StoreOp>(op) && isDescriptorAccess(op) && gainsFromTma(op))
      accesses.push_back(op);
  });
  return accesses;
}

static void copyBlocks(func::FuncOp kernel, int64_t mostBytes, const CompileOptions &options) {
  for (Operation *access : findAccesses(kernel)) {
    TmaBox box;
    if (!findObstacle(access, mostBytes, box).empty())
      continue;
    if (auto load = dyn_cast<LoadOp>(access))
      copyIn(load, box, options);
    else
      storeByTma(cast<StoreOp>(access), box, /*isAsync=*/false);
  }
  eraseDeadOps(kernel);
}

namespace {
struct CopyDescriptors : impl::CopyDescriptorsBase<CopyDescriptors> {
  void runOnOperation() override {
    func::FuncOp kernel = getOperation();
    CompileOptions options = getOptions(kernel);
    int64_t mostBytes = 0;
    for (Operation *access : hasTma(options) ? findAccesses(kernel) : SmallVector<Operation *>()) {
      auto tile = cast<RankedTensorType>(Access::of(access)->type);
      mostBytes = std::max<int64_t>(mostBytes, tile.getNumElements() * getElementBytes(tile));
    }
    if (mostBytes == 0)
      return;
    // The largest blocks go without, until the others leave the kernel enough memory to launch.
    while (mostBytes > 0 &&
           !changeIfItFits(kernel, [&] { copyBlocks(kernel, mostBytes, options); }))
      mostBytes /= 2;
    for (Operation *access : findAccesses(kernel)) {
      TmaBox box;
      remarkOnDescriptor(access, findObstacle(access, /*mostBytes=*/0, box));
    }
  }
};
} // namespace

} // namespace ridge::gpu
