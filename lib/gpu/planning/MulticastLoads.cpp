// Lets the producers of a cluster share their loads. Which tiles two programs have in common often
// shows only at run time, as when a GEMM walks its tiles in bands, so they compare coordinates.

#include "dialect/gpu/TensorMemory.h"
#include "lib/analysis/ProgramDependence.h"
#include "lib/core/TensorMapRecipe.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/planning/AllocateShared.h"

using namespace mlir;

namespace ridge::gpu {

#define GEN_PASS_DEF_MULTICASTLOADS
#include "lib/gpu/Passes.h.inc"

/// The largest cluster that every card can launch.
static constexpr int kMaxClusterSize = 8;

/// The bytes of the tiles whose place does not depend on the program's id along `axis`; nothing if
/// the kernel never reads that id, since the grid is then likely to be flat there.
static int64_t countCommonBytes(func::FuncOp kernel, ArrayRef<TmaLoadOp> loads, unsigned axis) {
  SetVector<Value> varying = findVaryingAlong(kernel, axis);
  int64_t bytes = 0;
  for (TmaLoadOp load : loads) {
    for (auto [number, memDesc] : llvm::enumerate(load.getMemDescs())) {
      RankedTensorType tile = getMemDesc(memDesc).getType().getTile();
      if (!cast<TensorMapAttr>(load.getMaps()[number]).getLate() &&
          llvm::none_of(load.getCoordinates().slice(number * kTensorMapRank, kTensorMapRank),
                        [&](Value coordinate) { return varying.contains(coordinate); }))
        bytes += tile.getNumElements() * getElementBytes(tile);
    }
  }
  return varying.empty() ? 0 : bytes;
}

/// The blocks of a pair share their dots instead, and have no tile in common.
static bool joinPair(func::FuncOp kernel) {
  bool isPaired = false;
  kernel.walk([&](Tcgen05MmaOp dot) { isPaired |= isOfPair(dot); });
  auto b = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &kernel.front());
  if (isPaired)
    PairJoinOp::create(b, LocalAllocOp::create(b, 1, PairJoinOp::kNumMbarriers * kMbarrierBytes,
                                               kMbarrierBytes, nullptr));
  return isPaired;
}

namespace {
struct MulticastLoads : impl::MulticastLoadsBase<MulticastLoads> {
  using Base::Base;

  void runOnOperation() override {
    for (func::FuncOp kernel : getOperation().getOps<func::FuncOp>()) {
      StringRef obstacle = joinPair(kernel) ? "" : share(kernel);
      if (!obstacle.empty())
        emitRemark(kernel.getLoc()) << (isSplit() ? "the two blocks of a program share no loads: "
                                                  : "num_ctas has no effect: ")
                                    << obstacle;
    }
  }

  bool isSplit() { return getOperation()->hasAttr(kSplitAttrName); }

  StringRef share(func::FuncOp kernel) {
    CompileOptions options = getOptions(kernel);
    if (!hasRoles(options) || !hasTma(options))
      return "programs share loads only by TMA, on sm_90, sm_100 and sm_103";
    if (isCooperative)
      return "the launch is cooperative";
    if (!canHaveProducer(options.numWarps))
      return "make num_warps 4, 8 or 16";
    SmallVector<TmaLoadOp> loads;
    auto roles = kernel.getOps<RoleOp>();
    if (!roles.empty())
      (*roles.begin()).walk([&](TmaLoadOp load) { loads.push_back(load); });
    // Gathered rows are not shared, and nor are the tiles of late maps.
    llvm::erase_if(loads, [](TmaLoadOp load) {
      return llvm::all_of(load.getMaps().getAsRange<TensorMapAttr>(),
                          [](TensorMapAttr map) { return map.getLate() != nullptr; });
    });
    if (loads.empty())
      return "no loop with a dot has a producer that copies by TMA from a matrix known at launch";

    std::array<int64_t, 3> common;
    for (auto [axis, bytes] : llvm::enumerate(common))
      bytes = countCommonBytes(kernel, loads, axis);
    int axis = isSplit() ? 0 : llvm::max_element(common) - common.begin();
    int programs = isSplit() ? kBlocksOfSplitProgram
                             : llvm::bit_floor<unsigned>(std::clamp<int>(size, 2, kMaxClusterSize));
    size_t tiles = 0;
    for (TmaLoadOp load : loads)
      tiles = std::max(tiles, load.getMemDescs().size());
    auto change = [&] {
      RoleOp producer = *roles.begin();
      ImplicitLocOpBuilder b(kernel.getLoc(), producer);
      Value mailbox = LocalAllocOp::create(b, 1, ClusterJoinOp::getMailboxBytes(programs, tiles),
                                           ClusterJoinOp::kEntryBytes, nullptr);
      ClusterJoinOp::create(b, programs, axis, mailbox, tiles);
      b.setInsertionPoint(producer.getBody()->getTerminator());
      ClusterLeaveOp::create(b, mailbox);
    };
    if (!changeIfItFits(kernel, change))
      return "shared memory is full; lower num_stages";
    setClusterShape(getOperation(), {programs, axis});
    return "";
  }
};
} // namespace

} // namespace ridge::gpu
