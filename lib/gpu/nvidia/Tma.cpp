// TMA and mbarriers, as inline PTX in the forms that Triton and CUTLASS run on the hardware.

#include "lib/gpu/lowering/SharedMemory.h"
#include "lib/gpu/nvidia/NvidiaLowering.h"

using namespace mlir;
using mlir::LLVM::ICmpPredicate;

namespace ridge::gpu {

//===----------------------------------------------------------------------===//
// Mbarriers
//===----------------------------------------------------------------------===//

Value locateBuffer(NvidiaLowering &b, Value buffer, Value bytes) {
  Value start = bytes ? b.advance(b.sharedMemory(), bytes) : b.sharedMemory();
  return b.advance(start, b.i32(buffer.getDefiningOp<LocalAllocOp>().getOffset().value_or(0)));
}

Value getMbarrier(NvidiaLowering &b, Value mbarriers, Value stage) {
  return locateBuffer(b, mbarriers, b.multiply(stage, kMbarrierBytes));
}

static Bits getThreadBits(NvidiaLowering &b) { return b.block.size() - 1; }

/// Has the first thread run `text` on each mbarrier.
static void forEachMbarrier(NvidiaLowering &b, Value mbarriers, const Twine &text) {
  b.when(b.areClear(getThreadBits(b)), [&] {
    for (int64_t stage : llvm::seq(mbarriers.getDefiningOp<LocalAllocOp>().getStages()))
      b.ptx(text, "r", {}, getMbarrier(b, mbarriers, b.i32(stage)));
  });
}

/// Orders a thread's plain accesses before TMA's: in shared memory, and maybe in global memory too.
static void fenceProxy(NvidiaLowering &b, bool isGlobal = false) {
  b.ptx(isGlobal ? "fence.proxy.async;" : "fence.proxy.async.shared::cta;", "~{memory}", {}, {});
}

void lower(NvidiaLowering &b, MbarrierInitOp op) {
  b.requirePtx(80);
  forEachMbarrier(b, op.getMbarriers(),
                  "mbarrier.init.shared::cta.b64 [$0], " + Twine(op.getArrivals()) + ";");
  fenceProxy(b, op.getGlobal());
}

void lower(NvidiaLowering &b, MbarrierInvalOp op) {
  forEachMbarrier(b, op.getMbarriers(), "mbarrier.inval.shared::cta.b64 [$0];");
}

void waitForPhase(NvidiaLowering &b, Value mbarrier, Value parity) {
  b.ptx("{\n\t.reg .pred over;\n\tagain:\n"
        "\tmbarrier.try_wait.parity.shared.b64 over, [$0], $1;\n"
        "\t@!over bra.uni again;\n\t}",
        "r,r,~{memory}", {}, {mbarrier, parity});
}

void waitForPhase(NvidiaLowering &b, Value mbarriers, Value stage, Value parity) {
  waitForPhase(b, getMbarrier(b, mbarriers, stage), parity);
}

void lower(NvidiaLowering &b, MbarrierWaitOp op) {
  waitForPhase(b, op.getMbarriers(), b.getScalar(op.getStage()), b.getScalar(op.getParity()));
}

/// The phase before an mbarrier's first has parity 1, and counts as complete.
void startRings(NvidiaLowering &b, RoleOp role) {
  b.cursors.clear();
  role.walk([&](RingWaitOp wait) {
    RingCursor &cursor = b.cursors[wait.getMbarriers()];
    if (cursor.stage)
      return;
    cursor = {b.allocateLocal(b.getI32Type()), b.allocateLocal(b.getI32Type())};
    b.make<LLVM::StoreOp>(b.i32(0), cursor.stage);
    b.make<LLVM::StoreOp>(b.i32(wait.getStartsOpen()), cursor.parity);
  });
}

void lower(NvidiaLowering &b, RingWaitOp op) {
  RingCursor cursor = b.cursors.at(op.getMbarriers());
  Value stage = b.make<LLVM::LoadOp>(b.getI32Type(), cursor.stage);
  Value parity = b.make<LLVM::LoadOp>(b.getI32Type(), cursor.parity);
  waitForPhase(b, op.getMbarriers(), stage, parity);
  b.fenceSharedWrite(op, op.getBuffers());
  b.set(op, stage);

  Value next = b.add(stage, b.i32(1));
  int64_t stages = op.getMbarriers().getDefiningOp<LocalAllocOp>().getStages();
  Value wraps = b.compare(ICmpPredicate::eq, next, b.i32(stages));
  b.make<LLVM::StoreOp>(b.select(wraps, b.i32(0), next), cursor.stage);
  b.make<LLVM::StoreOp>(b.select(wraps, b.flip(parity, 1), parity), cursor.parity);
}

template <typename Arrival>
static void arrive(NvidiaLowering &b, Arrival op, Value predicate) {
  b.ptx("@$1 mbarrier.arrive.shared.b64 _, [$0];", "r,b,~{memory}", {},
        {getMbarrier(b, op.getMbarriers(), b.getScalar(op.getStage())), predicate});
}

static bool isReadByThreads(Value memDesc) {
  return llvm::any_of(getMemDesc(memDesc).getBuffer().getUsers(), [](Operation *other) {
    return isa<MemDescOp>(other) && llvm::any_of(other->getUsers(), llvm::IsaPred<LocalLoadOp>);
  });
}

/// Whether `op` is a copy by TMA over a tile that threads read, in the generic proxy.
static bool overwritesReads(Operation *op) {
  if (auto gather = dyn_cast<TmaGatherOp>(op))
    return isReadByThreads(gather.getMemDesc());
  auto load = dyn_cast<TmaLoadOp>(op);
  return load && llvm::any_of(load.getMemDescs(), isReadByThreads);
}

void lower(NvidiaLowering &b, MbarrierArriveOp op) {
  // Unlike a barrier, an arrival can overtake the warp's reads of shared memory as far as TMA is
  // concerned. So the readers fence, as they do in CUTLASS and Triton, and not the producer.
  if (llvm::any_of(op.getMbarriers().getUsers(), [](Operation *wait) {
        return isa<RingWaitOp>(wait) && llvm::any_of(wait->getUsers(), overwritesReads);
      }))
    fenceProxy(b);
  b.ptx("bar.warp.sync -1;", "~{memory}", {}, {});
  Value enabled = op.getEnabled() ? b.getScalar(op.getEnabled()) : Value();
  arrive(b, op, b.both(b.areClear(b.block.warpSize - 1), enabled));
}

void lower(NvidiaLowering &b, AsyncArriveOp op) {
  b.ptx("cp.async.mbarrier.arrive.noinc.shared.b64 [$0];", "r,~{memory}", {},
        getMbarrier(b, op.getMbarriers(), b.getScalar(op.getStage())));
}

void lower(NvidiaLowering &b, FallbackArriveOp op) {
  fenceProxy(b);
  b.barrier();
  arrive(b, op, b.areClear(getThreadBits(b)));
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

Value isFirstWarp(NvidiaLowering &b) {
  auto warps =
      BitMatrix::of(getThreadBits(b) + 1, [&](Bits bit) { return bit / b.block.warpSize; });
  return b.compare(ICmpPredicate::eq, b.applyToWarp(warps), b.i32(0));
}

void inOneThread(NvidiaLowering &b, Value condition, function_ref<void()> body) {
  b.when(b.both(condition, isFirstWarp(b)),
         [&] { b.when(b.make<NVVM::ElectSyncOp>(b.getI1Type(), Value()), body); });
}

/// Calls `visit` with the address in shared memory and the coordinates of each box of a memdesc.
static void forEachBox(NvidiaLowering &b, TensorMapAttr map, Value memDesc, ValueRange coordinates,
                       function_ref<void(Value, ValueRange)> visit) {
  RankedTensorType tile = getMemDesc(memDesc).getType().getTile();
  Bits contiguous = getMemDesc(memDesc).getSharedLayout().getMatrix().inverse().apply(1);
  int64_t columns = 1;
  for (auto [axis, size] : llvm::enumerate(tile.getShape()))
    columns *= layout::getAxisBits(tile.getShape(), axis) & contiguous ? size : 1;

  b.requirePtx(80);
  Value start = SharedTile(b, memDesc).getStart();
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

/// With a `mask`, the tile and the signal reach the same places in each of those programs.
static void loadTile(NvidiaLowering &b, TmaLoadOp op, size_t number, Value mapAddress,
                     Value mbarrier, Value mask = nullptr) {
  // On sm_120 ptxas makes a call of a copy to the cluster's memory. The other form needs PTX 8.6.
  bool namesCluster = mask || getArchitecture(b.options).ptxVersion < 86;
  std::string text = "cp.async.bulk.tensor.3d";
  text += namesCluster ? ".shared::cluster" : ".shared::cta";
  text += ".global.mbarrier::complete_tx::bytes";
  text += mask ? ".multicast::cluster [$0], [$1, {$2, $3, $4}], [$5], $6;"
               : " [$0], [$1, {$2, $3, $4}], [$5];";
  auto map = cast<TensorMapAttr>(op.getMaps()[number]);
  forEachBox(b, map, op.getMemDescs()[number],
             op.getCoordinates().slice(number * kTensorMapRank, kTensorMapRank),
             [&](Value address, ValueRange at) {
               Registers operands = {address, mapAddress, at[0], at[1], at[2], mbarrier};
               if (mask)
                 operands.push_back(mask);
               b.ptx(text, mask ? "r,l,r,r,r,r,h" : "r,l,r,r,r,r", {}, operands,
                     InstructionKind::GlobalAccess);
             });
}

/// Of the programs that want the tile, the one of the lowest rank loads it for all.
static void loadSharedTile(NvidiaLowering &b, TmaLoadOp op, size_t number, Value mapAddress,
                           Value mbarrier, Value sharers) {
  Value self = getRankBit(b), isAlone = b.compare(ICmpPredicate::eq, sharers, b.i32(0));
  Value lowest = b.make<LLVM::AndOp>(sharers, b.subtract(b.i32(0), sharers));
  b.when(isAlone, [&] { loadTile(b, op, number, mapAddress, mbarrier); });
  b.when(b.compare(ICmpPredicate::ult, self, lowest), [&] {
    loadTile(b, op, number, mapAddress, mbarrier,
             b.make<LLVM::TruncOp>(b.getI16Type(), b.add(sharers, self)));
  });
}

/// Runs `visit` in one of the threads that hold the numbers of each four rows, with the address in
/// shared memory and the coordinates of those rows in each panel. A warp starts its lanes' copies
/// one by one, so all warps share them, unless only the first has acquired the maps.
static void forEachFourRows(NvidiaLowering &b, TensorMapAttr map, Value memDesc, Value column,
                            Value rows, function_ref<void(Value, Registers)> visit) {
  LinearLayout layout = getLayout(rows);
  int64_t columns = getMemDesc(memDesc).getType().getTile().getDimSize(1);
  int64_t rowBytes = int64_t{map.getBoxColumns()} * map.getElementBytes();
  b.requirePtx(86);
  Bits warpSize = b.block.warpSize, lanes = warpSize - 1;
  Bits shared = isInPool(b, map) ? 0 : b.block.numWarps - 1;
  // A lane takes part in the warp whose number is that of its own low bits.
  auto toMismatch = BitMatrix::of(b.block.size(), [&](Bits bit) {
    Bits repeats = bit & lanes & layout.replicatedBits();
    return bit > lanes ? bit / warpSize : repeats ? repeats * warpSize : bit & shared;
  });
  b.when(b.compare(ICmpPredicate::eq, b.applyToThread(toMismatch), b.i32(0)), [&] {
    Value start = b.advance(SharedTile(b, memDesc).getStart(),
                            b.multiply(b.applyToThread(layout.threads()), rowBytes));
    forEachGroup(
        layout, BitMatrix::identity(kGatheredRows), [&](Bits row, ArrayRef<unsigned> numbers) {
          for (int64_t panel = 0; panel < columns / map.getBoxColumns(); ++panel) {
            Registers at = pick(b.get(rows), numbers);
            at.insert(at.begin(), b.add(b.getScalar(column), b.i32(panel * map.getBoxColumns())));
            visit(b.advance(start, b.i32((panel * layout.size() + row) * rowBytes)), at);
          }
        });
  });
}

void lower(NvidiaLowering &b, TmaLoadOp op) {
  int64_t bytes = 0;
  for (Value memDesc : op.getMemDescs()) {
    RankedTensorType tile = getMemDesc(memDesc).getType().getTile();
    bytes += tile.getNumElements() * getElementBytes(tile);
  }
  Value enabled = b.getScalar(op.getEnabled());
  Registers maps, sharers;
  for (TensorMapAttr map : op.getMaps().getAsRange<TensorMapAttr>())
    maps.push_back(useTensorMap(b, map));
  if (b.role && !b.role.getOps<ClusterLeaveOp>().empty() && !op.getMaps().empty())
    sharers = b.when(b.both(enabled, isFirstWarp(b)), Registers(op.getMaps().size(), b.i32(0)),
                     [&] { return findSharers(b, op); });
  inOneThread(b, enabled, [&] {
    // The preceding barrier orders the threads' reads of this stage only in the generic proxy. TMA
    // writes through the async proxy.
    if (overwritesReads(op) && !op.getStage().getDefiningOp<RingWaitOp>())
      fenceProxy(b);
    Value mbarrier = getMbarrier(b, op.getMbarriers(), b.getScalar(op.getStage()));
    b.ptx("mbarrier.arrive.expect_tx.shared.b64 _, [$0], " + Twine(bytes) + ";", "r", {}, mbarrier);
    for (size_t number : llvm::seq(op.getMaps().size())) {
      if (sharers.empty())
        loadTile(b, op, number, maps[number], mbarrier);
      else
        loadSharedTile(b, op, number, maps[number], mbarrier, sharers[number]);
    }
  });
}

void lower(NvidiaLowering &b, TmaGatherOp op) {
  RankedTensorType tile = op.getMemDesc().getType().getTile();
  Value mbarrier = getMbarrier(b, op.getMbarriers(), b.getScalar(op.getStage()));
  Value map = useTensorMap(b, op.getMap());
  b.when(b.getScalar(op.getEnabled()), [&] {
    if (overwritesReads(op) && !op.getStage().getDefiningOp<RingWaitOp>())
      fenceProxy(b);
    // Other warps' bytes may land first. The phase cannot end before the first warp arrives.
    b.when(b.areClear(getThreadBits(b)), [&] {
      b.ptx("mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [$0], " +
                Twine(tile.getNumElements() * getElementBytes(tile)) + ";",
            "r", {}, mbarrier);
    });
    b.ptx("bar.warp.sync -1;", "~{memory}", {}, {});
    forEachFourRows(b, op.getMap(), op.getMemDesc(), op.getColumn(), op.getRows(),
                    [&](Value address, Registers operands) {
                      operands.append({address, map, mbarrier});
                      b.ptx("cp.async.bulk.tensor.2d.tile::gather4.shared::cta.global.mbarrier::"
                            "complete_tx::bytes [$5], [$6, {$0, $1, $2, $3, $4}], [$7];",
                            "r,r,r,r,r,r,l,r", {}, operands, InstructionKind::GlobalAccess);
                    });
  });
}

/// Ends the group of a thread's stores.
static void commitStores(NvidiaLowering &b, TmaStoreOp op) {
  b.make<NVVM::CpAsyncBulkCommitGroupOp>();
  if (!op.getIsAsync())
    b.ptx("cp.async.bulk.wait_group 0;", "", {}, {});
}

/// A store takes no negative row, but leaves out one beyond the matrix.
static void scatter(NvidiaLowering &b, TmaStoreOp op, Value map) {
  b.requirePtx(86, /*isArchSpecific=*/true);
  forEachFourRows(b, op.getMap(), op.getMemDesc(), op.getCoordinates().front(), op.getRows(),
                  [&](Value address, Registers operands) {
                    for (Value &row : llvm::drop_begin(operands))
                      row = b.make<LLVM::UMinOp>(row, b.i32(INT32_MAX));
                    operands.append({map, address});
                    b.ptx("cp.async.bulk.tensor.2d.tile::scatter4.global.shared::cta.bulk_group "
                          "[$5, {$0, $1, $2, $3, $4}], [$6];",
                          "r,r,r,r,r,l,r", {}, operands, InstructionKind::GlobalAccess);
                  });
  commitStores(b, op);
}

void lower(NvidiaLowering &b, TmaStoreOp op) {
  fenceProxy(b, /*isGlobal=*/!op.getIsAsync());
  b.barrier();
  Value map = useTensorMap(b, op.getMap());
  if (op.getRows())
    return scatter(b, op, map);
  inOneThread(b, /*condition=*/nullptr, [&] {
    forEachBox(
        b, op.getMap(), op.getMemDesc(), op.getCoordinates(), [&](Value address, ValueRange at) {
          b.ptx("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [$0, {$1, $2, $3}], [$4];",
                "l,r,r,r,r", {}, {map, at[0], at[1], at[2], address},
                InstructionKind::GlobalAccess);
        });
    commitStores(b, op);
  });
}

/// A program may end as soon as its shared memory has been read, unless it must free its maps.
/// And the later parts of a tile wait only for their buffer.
void lower(NvidiaLowering &b, TmaStoreWaitOp op) {
  bool onlyReads = isa<ExitOp>(op->getNextNode())
                       ? !b.tensorMaps.lock
                       : op != *op->getBlock()->getOps<TmaStoreWaitOp>().begin();
  b.ptx(onlyReads ? "cp.async.bulk.wait_group.read 0;" : "cp.async.bulk.wait_group 0;", "~{memory}",
        {}, {});
}

} // namespace ridge::gpu
