// TMA and mbarriers, as inline PTX in the forms that Triton and CUTLASS run on the hardware.

#include "lib/core/TensorMapRecipe.h"
#include "lib/gpu/lowering/SharedMemory.h"

using namespace mlir;
using mlir::LLVM::ICmpPredicate;

namespace ridge::gpu {

//===----------------------------------------------------------------------===//
// Mbarriers
//===----------------------------------------------------------------------===//

static Value getMbarrier(KernelLowering &b, Value mbarriers, Value slot) {
  Value start = b.advance(b.sharedMemory(), b.multiply(slot, kMbarrierBytes));
  return b.advance(start, b.i32(mbarriers.getDefiningOp<AllocOp>().getOffset().value_or(0)));
}

static Bits getThreadBits(KernelLowering &b) { return b.options.numWarps * layout::kWarpSize - 1; }

/// Has the first thread run `text` on each mbarrier.
static void forEachMbarrier(KernelLowering &b, Value mbarriers, StringRef text) {
  b.when(b.areClear(getThreadBits(b)), [&] {
    for (int64_t slot : llvm::seq(mbarriers.getDefiningOp<AllocOp>().getSlots()))
      b.ptx(text, "r", {}, getMbarrier(b, mbarriers, b.i32(slot)));
  });
}

/// Orders a thread's plain accesses before TMA's: in shared memory, and maybe in global memory too.
static void fenceProxy(KernelLowering &b, bool isGlobal = false) {
  b.ptx(isGlobal ? "fence.proxy.async;" : "fence.proxy.async.shared::cta;", "~{memory}", {}, {});
}

void lower(KernelLowering &b, MbarrierInitOp op) {
  forEachMbarrier(b, op.getMbarriers(), "mbarrier.init.shared::cta.b64 [$0], 1;");
  fenceProxy(b, op.getGlobal());
}

void lower(KernelLowering &b, MbarrierInvalOp op) {
  forEachMbarrier(b, op.getMbarriers(), "mbarrier.inval.shared::cta.b64 [$0];");
}

void lower(KernelLowering &b, MbarrierWaitOp op) {
  b.ptx(
      "{\n\t.reg .pred over;\n\tagain:\n"
      "\tmbarrier.try_wait.parity.shared.b64 over, [$0], $1;\n"
      "\t@!over bra.uni again;\n\t}",
      "r,r,~{memory}", {},
      {getMbarrier(b, op.getMbarriers(), b.getScalar(op.getSlot())), b.getScalar(op.getParity())});
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

Value isFirstWarp(KernelLowering &b) {
  auto warps =
      BitMatrix::of(getThreadBits(b) + 1, [](Bits bit) { return bit / layout::kWarpSize; });
  return b.compare(ICmpPredicate::eq, b.applyToWarp(warps), b.i32(0));
}

void inOneThread(KernelLowering &b, Value condition, function_ref<void()> body) {
  b.when(b.both(condition, isFirstWarp(b)),
         [&] { b.when(b.make<NVVM::ElectSyncOp>(b.getI1Type(), Value()), body); });
}

/// Calls `visit` with the address in shared memory and the coordinates of each box of a window.
static void forEachBox(KernelLowering &b, TensorMapAttr map, Value window, ValueRange coordinates,
                       function_ref<void(Value, ValueRange)> visit) {
  RankedTensorType tile = getWindow(window).getType().getTile();
  Bits contiguous = getWindow(window).getPlacement().getMatrix().inverse().apply(1);
  int64_t columns = 1;
  for (auto [axis, size] : llvm::enumerate(tile.getShape()))
    columns *= layout::getAxisBits(tile.getShape(), axis) & contiguous ? size : 1;

  Value start = SharedTile(b, window).getStart();
  int64_t offset = 0;
  for (int64_t column = 0; column < columns; column += map.getBoxColumns()) {
    for (int64_t row = 0; row < tile.getNumElements() / columns; row += map.getBoxRows()) {
      visit(b.advance(start, b.i32(offset)),
            {b.add(b.getScalar(coordinates[0]), b.i32(column)),
             b.add(b.getScalar(coordinates[1]), b.i32(row)), b.getScalar(coordinates[2])});
      offset += map.getBoxColumns() * map.getBoxRows() * map.getElementBytes();
    }
  }
}

static bool isReadByThreads(Value window) {
  return llvm::any_of(getWindow(window).getBuffer().getUsers(), [](Operation *other) {
    return isa<WindowOp>(other) && llvm::any_of(other->getUsers(), llvm::IsaPred<ReadOp>);
  });
}

void lower(KernelLowering &b, BulkLoadOp op) {
  int64_t bytes = 0;
  for (Value window : op.getWindows()) {
    RankedTensorType tile = getWindow(window).getType().getTile();
    bytes += tile.getNumElements() * getElementBytes(tile);
  }
  inOneThread(b, b.getScalar(op.getEnabled()), [&] {
    // The barrier before this orders the threads' reads of the slot, but only in their own proxy.
    if (llvm::any_of(op.getWindows(), isReadByThreads))
      fenceProxy(b);
    Value mbarrier = getMbarrier(b, op.getMbarriers(), b.getScalar(op.getSlot()));
    b.ptx("mbarrier.arrive.expect_tx.shared.b64 _, [$0], " + Twine(bytes) + ";", "r", {}, mbarrier);
    for (auto [number, window] : llvm::enumerate(op.getWindows())) {
      auto map = cast<TensorMapAttr>(op.getMaps()[number]);
      forEachBox(b, map, window, op.getCoordinates().slice(number * kTensorMapRank, kTensorMapRank),
                 [&](Value address, ValueRange at) {
                   b.ptx("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::"
                         "bytes [$0], [$1, {$2, $3, $4}], [$5];",
                         "r,l,r,r,r,r", {},
                         {address, b.tensorMaps.addresses.at(map), at[0], at[1], at[2], mbarrier});
                 });
    }
  });
}

void lower(KernelLowering &b, BulkStoreOp op) {
  fenceProxy(b, /*isGlobal=*/true);
  b.barrier();
  inOneThread(b, /*condition=*/nullptr, [&] {
    forEachBox(
        b, op.getMap(), op.getWindow(), op.getCoordinates(), [&](Value address, ValueRange at) {
          b.ptx("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [$0, {$1, $2, $3}], [$4];",
                "l,r,r,r,r", {},
                {b.tensorMaps.addresses.at(op.getMap()), at[0], at[1], at[2], address});
        });
    b.make<NVVM::CpAsyncBulkCommitGroupOp>();
    b.ptx("cp.async.bulk.wait_group 0;", "", {}, {});
  });
}

} // namespace ridge::gpu
