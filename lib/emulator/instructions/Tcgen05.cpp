// The instructions of sm_100 that allocate tensor memory, move data to and from it, and wait.

#include "lib/emulator/instructions/Tcgen05.h"

#include "lib/emulator/TensorMap.h"
#include "lib/emulator/decode/KernelBuilder.h"
#include "lib/emulator/instructions/Lanewise.h"
#include "lib/emulator/instructions/Synchronisation.h"
#include "lib/emulator/machine/Request.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>

namespace ridge::emulator {

using Kind = TensorMemory::Kind;
static constexpr unsigned kStrip = TensorMemory::kLanesPerStrip;

TensorMemory &getTensorMemory(Block &block) {
  if (!block.tensorMemory)
    block.tensorMemory.emplace(block.plan.checksOrdering, block.ordering, block.shared,
                               block.reporter);
  return *block.tensorMemory;
}

llvm::SmallVector<Block *, 4> reachGroup(Warp &warp, unsigned lane, bool isPaired) {
  unsigned rank = warp.block.rank;
  return warp.block.cluster.reachAll(warp, lane, isPaired ? 3 << (rank & ~1) : 1 << rank);
}

TensorMemory::Address locateInTensorMemory(const Warp &warp, const Address &address,
                                           unsigned lane) {
  return TensorMemory::Address(warp[address.base][lane] + address.offset);
}

MatrixDescriptor readDescriptor(const Warp &warp, Row descriptors, unsigned lane) {
  uint64_t bits = warp[descriptors][lane];
  if ((bits >> 46 & 7) != 1)
    warp.fault(lane, "invalid matrix descriptor: bits 46 to 48 must hold 1 for tcgen05");
  if (bits >> 52 & 0x3FF)
    warp.fault(lane, "the emulator has neither absolute offsets nor swizzles of 32-byte atoms");
  return MatrixDescriptor(bits);
}

template <typename Step>
static Action onTensorMemory(Decoder &decoder, Step step) {
  decoder.expectSyncAligned();
  return onWholeWarp([=](Warp &warp) { step(warp, getTensorMemory(warp.block)); });
}

static Action decodeAllocate(Decoder &decoder) {
  Space space = decoder.takeSpace();
  decoder.takeType({"b32"});
  Address result = decoder.address(space);
  return onTensorMemory(
      decoder, [=, counts = decoder.source(32)](Warp &warp, TensorMemory &memory) {
        uint32_t address = memory.allocate(warp.site(0), warp[counts][0]);
        warp.block.shared.write({SharedAccess::Kind::Write, warp.site(0),
                                 SharedAccess::Proxy::Neutral, SharedAccess::Owner::Warp},
                                locateShared(warp, result, 0, sizeof address, sizeof address),
                                &address, sizeof address);
      });
}

static Action decodeFree(Decoder &decoder) {
  decoder.takeType({"b32"});
  Row addresses = decoder.source(32), counts = decoder.source(32);
  return onTensorMemory(decoder, [=](Warp &warp, TensorMemory &memory) {
    memory.free(warp.site(0), TensorMemory::Address(warp[addresses][0]), warp[counts][0]);
  });
}

namespace {

/// How a load or a store spreads cells over a warp. `16x256b` is the accumulator of `mma`, and
/// `16x128b` its A.
struct TransferShape {
  llvm::StringRef name;
  unsigned numLanes, numColumns;
  /// The cell of register `r` of thread `t`, in one repetition.
  TensorMemory::Address (*locate)(unsigned t, unsigned r);

  unsigned numRegisters() const { return std::max(numLanes * numColumns / kWarpSize, 1U); }
};

using Cell = TensorMemory::Address;
constexpr TransferShape kTransferShapes[] = {
    {"32x32b", 32, 1, [](unsigned t, unsigned) { return Cell(t, 0); }},
    {"16x32bx2", 16, 1, [](unsigned t, unsigned) { return Cell(t % 16, 0); }},
    {"16x64b", 16, 2, [](unsigned t, unsigned) { return Cell(t / 4 + t % 2 * 8, t / 2 % 2); }},
    {"16x128b", 16, 4, [](unsigned t, unsigned r) { return Cell(t / 4 + r * 8, t % 4); }},
    {"16x256b", 16, 8,
     [](unsigned t, unsigned r) { return Cell(t / 4 + r / 2 * 8, t % 4 * 2 + r % 2); }},
};

/// `tcgen05.ld` or `tcgen05.st`.
class Transfer {
public:
  Transfer(Decoder &decoder, bool isLoad) : isLoad(isLoad) {
    llvm::StringRef name =
        decoder.expectAny({"32x32b", "16x32bx2", "16x64b", "16x128b", "16x256b"});
    shape = llvm::find_if(kTransferShapes, [&](auto &known) { return known.name == name; });
    decoder.expectAny({"x1", "x2", "x4", "x8", "x16", "x32", "x64", "x128"})
        .drop_front()
        .getAsInteger(10, repeats);
    spread = decoder.take(isLoad ? "pack::16b" : "unpack::16b") ? 2 : 1;
    decoder.takeType({"b32"});
    decoder.instruction.pipe = Pipe::Memory;
    if (isLoad)
      rows = decoder.results(repeats * shape->numRegisters(), 32);
    address = decoder.address(Space::Shared);
    if (name == "16x32bx2")
      secondHalf = decoder.immediate();
    if (!isLoad)
      rows = decoder.sources(repeats * shape->numRegisters(), 32);
  }

  void operator()(Warp &warp, TensorMemory &memory) const {
    Cell first = locateInTensorMemory(warp, address, 0);
    for (unsigned t = 1; t < kWarpSize; ++t)
      if (static_cast<uint32_t>(warp[address.base][t] - warp[address.base][0]))
        warp.fault(t, "the threads of a warp give different addresses in tensor memory");
    unsigned own = warp.index % kWarpsPerGroup * kWarpSize;
    if (first.lane < own || first.lane + shape->numLanes > own + kWarpSize)
      warp.fault(0, llvm::formatv("this warp reaches only lanes {0} to {1} of tensor memory, not "
                                  "{2} lanes from {3}",
                                  own, own + kWarpSize - 1, shape->numLanes, first.lane));

    TensorMemory::Access access = memory.begin(warp.site(0), isLoad ? Kind::Load : Kind::Store);
    for (unsigned lane = first.lane; lane < first.lane + shape->numLanes; lane += kStrip)
      for (unsigned offset : {0U, secondHalf})
        memory.touch(access, {lane, first.column + offset}, repeats * shape->numColumns * spread,
                     !isLoad);

    for (auto [number, row] : llvm::enumerate(rows)) {
      for (unsigned t = 0; t < kWarpSize; ++t) {
        Cell cell = shape->locate(t, number % shape->numRegisters());
        unsigned column = cell.column + number / shape->numRegisters() * shape->numColumns;
        move(warp[row][t], &memory[{first.lane + cell.lane,
                                    first.column + t / 16 * secondHalf + column * spread}]);
      }
    }
  }

private:
  void move(uint64_t &value, uint32_t *cells) const {
    if (isLoad) {
      value = spread == 1 ? cells[0] : (cells[0] & 0xFFFF) | cells[1] << 16;
    } else if (spread == 1) {
      cells[0] = value;
    } else {
      cells[0] = value & 0xFFFF;
      cells[1] = value >> 16 & 0xFFFF;
    }
  }

  bool isLoad;
  const TransferShape *shape;
  /// With a `spread` of 2, each half of a register has a column of its own.
  unsigned repeats = 0, spread, secondHalf = 0;
  Address address;
  Rows rows;
};

} // namespace

/// From shared memory, where a matrix descriptor places the rows. `warpx4` gives each quarter of
/// the lanes the same 32 rows.
static Action decodeCopy(Decoder &decoder, bool isPaired) {
  llvm::StringRef shape = decoder.expectAny({"32x128b", "128x128b", "128x256b"});
  unsigned numRows = shape == "32x128b" ? kWarpSize : TensorMemory::kLanes;
  unsigned numChunks = shape == "128x256b" ? 2 : 1;
  if (numRows == kWarpSize)
    decoder.expect("warpx4");
  decoder.instruction.pipe = Pipe::Memory;
  Address target = decoder.address(Space::Shared);
  return [=, descriptors = decoder.source(64)](Warp &warp, LaneMask lanes) {
    constexpr unsigned kChunkColumns = kChunkBytes / sizeof(uint32_t);
    for (unsigned lane : EachLane{lanes}) {
      Cell first = locateInTensorMemory(warp, target, lane);
      MatrixDescriptor source = readDescriptor(warp, descriptors, lane);
      for (Block *block : reachGroup(warp, lane, isPaired)) {
        TensorMemory &memory = getTensorMemory(*block);
        TensorMemory::Access access = memory.begin(warp.site(lane), Kind::Queued);
        for (unsigned row = 0; row < TensorMemory::kLanes; row += kStrip)
          memory.touch(access, {first.lane + row, first.column}, numChunks * kChunkColumns, true);
        for (unsigned i = 0; i < numRows * numChunks; ++i) {
          uint32_t chunk = source.locate(i / numChunks, i % numChunks, /*isTransposed=*/false);
          block->shared.checkRange(warp.site(lane), chunk, kChunkBytes, kChunkBytes);
          const std::byte *bytes = block->shared.read(
              TensorMemory::describeSharedRead(warp.site(lane)), chunk, kChunkBytes);
          memory.addSharedReads(access, chunk);
          for (unsigned row = i / numChunks; row < TensorMemory::kLanes; row += numRows)
            std::memcpy(&memory[{row, first.column + i % numChunks * kChunkColumns}], bytes,
                        kChunkBytes);
        }
        warp.block.tallies[warp.pc()].sharedBytes[Load] +=
            uint64_t{numRows} * numChunks * kChunkBytes;
      }
    }
  };
}

static Action decodeCommit(Decoder &decoder, bool isPaired) {
  decoder.expect("mbarrier::arrive::one");
  Space space = decoder.takeSpace();
  decoder.takeType({"b64"});
  Address address = decoder.address(space);
  std::optional<Row> masks;
  if (decoder.take("multicast::cluster"))
    masks = decoder.source(16);
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      SharedPlace place = locateMbarrier(warp, address, lane);
      uint16_t mask = masks ? warp[*masks][lane] : 1 << place.block->rank;
      for (Block *told : warp.block.cluster.reachAll(warp, lane, mask)) {
        Mbarrier &mbarrier = findMbarrier(warp, {told, place.address}, lane);
        std::vector<llvm::unique_function<Knowledge()>> ends;
        for (Block *block : reachGroup(warp, lane, isPaired))
          ends.push_back(getTensorMemory(*block).commit(warp.thread(lane)));
        signalLater(warp, lane, {told, place.address},
                    {1, 0,
                     [&mbarrier, ends = std::move(ends)](unsigned) mutable {
                       for (auto &end : ends)
                         mbarrier.publish(end());
                     },
                     getTensorMemory(warp.block).watch(warp.thread(lane))});
      }
    }
  };
}

static Action decodeTcgen05(Decoder &decoder) {
  const ptx::File &file = decoder.builder.getFile();
  if (!llvm::is_contained({10, 11}, file.computeCapability / 10) || !file.isArchitectureSpecific)
    decoder.reject("it needs a '.target' such as sm_100a");
  decoder.instruction.pipe = Pipe::Control;
  // Triton's code runs without these fences, so no check can demand them.
  if (!decoder.takeAny({"fence::before_thread_sync", "fence::after_thread_sync"}).empty())
    return doNothing();
  if (llvm::StringRef wait = decoder.takeAny({"wait::ld", "wait::st"}); !wait.empty())
    return onTensorMemory(decoder,
                          [kind = wait == "wait::ld" ? Kind::Load : Kind::Store](
                              Warp &warp, TensorMemory &memory) { memory.wait(warp.id, kind); });
  if (llvm::StringRef transfer = decoder.takeAny({"ld", "st"}); !transfer.empty())
    return onTensorMemory(decoder, Transfer(decoder, transfer == "ld"));

  bool isPaired = decoder.expectAny({"cta_group::1", "cta_group::2"}) == "cta_group::2";
  if (!decoder.builder.noteCtaGroup(1 + isPaired))
    decoder.reject("all of a kernel's tcgen05 instructions must have the same .cta_group");
  llvm::StringRef operation =
      decoder.expectAny({"alloc", "dealloc", "relinquish_alloc_permit", "cp", "mma", "commit"});
  if (operation == "alloc")
    return decodeAllocate(decoder);
  if (operation == "dealloc")
    return decodeFree(decoder);
  if (operation == "cp")
    return decodeCopy(decoder, isPaired);
  if (operation == "mma")
    return decodeTensorCoreProduct(decoder, isPaired);
  if (operation == "commit")
    return decodeCommit(decoder, isPaired);
  return onTensorMemory(decoder, [](Warp &, TensorMemory &memory) { memory.relinquishPermit(); });
}

void addTcgen05(InstructionSet &set) { set.add({"tcgen05"}, decodeTcgen05); }

} // namespace ridge::emulator
