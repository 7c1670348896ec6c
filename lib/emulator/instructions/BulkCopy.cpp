#include "lib/emulator/instructions/BulkCopy.h"

#include "lib/emulator/TensorMap.h"
#include "lib/emulator/instructions/Atomics.h"
#include "lib/emulator/instructions/Lanewise.h"
#include "lib/emulator/instructions/Memory.h"
#include "lib/emulator/instructions/Synchronisation.h"

#include "llvm/ADT/StringExtras.h"

#include <cstring>

namespace ridge::emulator {
namespace {

constexpr uint32_t kBoxAlignment = 128;
constexpr unsigned kGatheredRows = 4;

/// One copy, as the pairs of places that it joins.
struct Transfer {
  struct Chunk {
    uint32_t shared = 0;
    /// Of the chunk's 16 bytes, those that lie inside the tensor; the rest are fill.
    uint32_t numInside = 0;
    std::byte *global = nullptr;
  };

  Block *block = nullptr;
  std::vector<Chunk> chunks;
  Type element;
  bool fillsWithNan = false;
  /// Runs when the copy ends.
  std::function<void()> checkMap = [] {};
};

Type elementTypeOf(const TensorMap &map) {
  static constexpr std::array kNames = {"u8",  "u16", "u32", "s32",  "u64", "s64", "f16",
                                        "f32", "f32", "f64", "bf16", "f32", "f32"};
  return *Type::parse(kNames[map.element]);
}

using MapBytes = std::array<std::byte, sizeof(TensorMap)>;

/// A GPU needs 64 bytes of alignment, which its allocator gives and the host's may not.
const std::byte *findTensorMap(Warp &warp, unsigned lane, Location location) {
  return warp.block.plan.global.access(
      {location.address, sizeof(TensorMap), kChunkBytes, false, location.base}, warp.site(lane),
      warp.block.reporter);
}

TensorMap loadTensorMap(Warp &warp, unsigned lane, Location location) {
  TensorMap map;
  if (location.space == Space::Global) {
    std::memcpy(&map, findTensorMap(warp, lane, location), sizeof map);
  } else if (location.space == Space::Parameter && location.address % 64 == 0) {
    Request request(warp, kChunkBytes);
    for (size_t offset = 0; offset < sizeof map; offset += kChunkBytes)
      request.load(lane, {location.space, location.address + offset},
                   reinterpret_cast<std::byte *>(&map) + offset);
  } else {
    warp.fault(lane, "a tensor map must be in global memory or a parameter, aligned to 64 bytes");
  }
  if (std::optional<std::string> violation = map.findViolation())
    warp.fault(lane, "invalid tensor map: " + *violation);
  return map;
}

/// Checks and counts a copy's accesses to global memory while it lists them.
class TransferPlanner {
public:
  TransferPlanner(Warp &warp, unsigned lane, Direction direction, const Address &shared)
      : warp(warp), lane(lane), direction(direction), shared(shared) {}

  Transfer planRange(const Location &global, uint32_t bytes) {
    if (bytes % kChunkBytes)
      warp.fault(lane, "the size of a bulk copy must be a multiple of 16");
    claim(bytes, kChunkBytes);
    addRow(global.address, bytes, 0, bytes, 0, global.base);
    return std::move(transfer);
  }

  /// With `isGather`, `start` is a column and four rows.
  Transfer planBox(const TensorMap &map, llvm::ArrayRef<int32_t> start, bool isGather) {
    if ((isGather ? 2 : start.size()) != map.rank())
      warp.fault(lane, "the tensor map has rank " + llvm::Twine(map.rank()));
    if (isGather && map.box[1] != 1)
      warp.fault(lane, "the box of a gather or a scatter must have one row");
    int64_t size = map.elementBytes(), rowBytes = map.box[0] * size, first = start[0] * size;
    if (first % kChunkBytes)
      warp.fault(lane, "misaligned box: it must start at a multiple of 16 bytes along axis 0");
    uint64_t numRows = isGather ? kGatheredRows : 1;
    for (unsigned axis = 1; axis < map.rank(); ++axis)
      numRows *= extentOf(map, axis);
    claim(std::min<uint64_t>(numRows * rowBytes, INT32_MAX), kBoxAlignment);

    transfer.element = elementTypeOf(map);
    transfer.fillsWithNan = map.fill;
    int64_t begin = std::clamp<int64_t>(-first, 0, rowBytes);
    int64_t end = std::clamp<int64_t>(map.sizes[0] * size - first, begin, rowBytes);
    for (uint64_t row = 0; row < numRows; ++row) {
      std::optional<uint64_t> offset =
          isGather ? offsetOfRow(map, start.drop_front(row), 0) : offsetOfRow(map, start, row);
      addRow(map.address + offset.value_or(0) + first, rowBytes, begin, offset ? end : begin,
             map.swizzle, std::nullopt);
    }
    return std::move(transfer);
  }

private:
  void claim(uint32_t bytes, uint32_t alignment) {
    SharedPlace place = locateInCluster(warp, shared, lane, bytes, alignment);
    transfer.block = place.block;
    next = place.address;
  }

  static uint32_t extentOf(const TensorMap &map, unsigned axis) {
    return llvm::divideCeil(map.box[axis], map.elementStrides[axis]);
  }

  /// No value if the row is outside the tensor.
  static std::optional<uint64_t> offsetOfRow(const TensorMap &map, llvm::ArrayRef<int32_t> start,
                                             uint64_t row) {
    uint64_t offset = 0;
    for (unsigned axis = 1; axis < map.rank(); row /= extentOf(map, axis++)) {
      int64_t index =
          start[axis] + static_cast<int64_t>(row % extentOf(map, axis)) * map.elementStrides[axis];
      if (index < 0 || index >= map.sizes[axis])
        return std::nullopt;
      offset += index * map.strides[axis - 1];
    }
    return offset;
  }

  /// Adds `bytes` from `address`, of which [begin, end) are inside the tensor.
  void addRow(uint64_t address, uint32_t bytes, uint32_t begin, uint32_t end, unsigned swizzle,
              std::optional<Row> base) {
    Block &block = warp.block;
    Tally &tally = block.tallies[warp.pc()];
    std::byte *inside = nullptr;
    if (begin < end) {
      inside = block.plan.global.access(
          {address + begin, end - begin, kChunkBytes, direction == Store, base}, warp.site(lane),
          block.reporter);
      // A load is over for every thread that has waited for its mbarrier.
      if (block.programOrder && direction == Store)
        block.programOrder->noteAccess(warp.site(lane), address + begin);
      tally.globalBytes[direction] += end - begin;
      tally.sectors[direction] +=
          llvm::divideCeil(address + end, kSectorBytes) - (address + begin) / kSectorBytes;
    }
    tally.sharedBytes[Load] += direction == Store ? bytes : 0;
    for (uint32_t offset = 0; offset < bytes; offset += kChunkBytes, next += kChunkBytes) {
      Transfer::Chunk chunk{swizzleAddress(next, swizzle)};
      block.shared.checkRange(warp.site(lane), chunk.shared, kChunkBytes, kChunkBytes);
      if (offset >= begin && offset < end) {
        chunk.numInside = std::min(end - offset, kChunkBytes);
        chunk.global = inside + (offset - begin);
      }
      transfer.chunks.push_back(chunk);
    }
  }

  Warp &warp;
  unsigned lane;
  Direction direction;
  const Address &shared;
  uint32_t next = 0;
  Transfer transfer;
};

using ChunkValue = std::array<std::byte, kChunkBytes>;

std::vector<ChunkValue> readChunks(Warp &warp, const Transfer &transfer) {
  std::optional recorder = warp.block.record(warp.pc());
  std::vector<ChunkValue> values(transfer.chunks.size());
  for (auto [chunk, value] : llvm::zip_equal(transfer.chunks, values)) {
    if (recorder && chunk.numInside)
      recorder->load(reinterpret_cast<uint64_t>(chunk.global), chunk.numInside);
    value.fill(transfer.fillsWithNan ? std::byte{0xFF} : std::byte{0});
    std::copy_n(chunk.global, chunk.numInside, value.data());
  }
  return values;
}

/// Starts to write a block's memory, and returns the signal that ends the writes and runs `atEnd`.
Mbarrier::Signal deliver(Warp &warp, unsigned lane, Block &target, std::vector<uint32_t> addresses,
                         llvm::ArrayRef<ChunkValue> values,
                         std::function<void(unsigned agent)> atEnd) {
  SharedAccess access{SharedAccess::Kind::AsyncWrite, warp.site(lane), SharedAccess::Proxy::Async};
  for (auto [address, value] : llvm::zip_equal(addresses, values))
    target.shared.write(access, address, value.data(), kChunkBytes);
  int64_t bytes = values.size() * kChunkBytes;
  warp.block.tallies[warp.pc()].sharedBytes[Store] += bytes;
  return {0, bytes,
          [&target, access, addresses = std::move(addresses),
           atEnd = std::move(atEnd)](unsigned agent) {
            atEnd(agent);
            for (uint32_t address : addresses)
              target.shared.complete(access, address, kChunkBytes, agent);
          }};
}

void reduceInto(std::byte *target, const std::byte *source, uint32_t bytes, const Type &element,
                Combiner::Operation operation, std::optional<LaunchMonitor::Recorder> &recorder) {
  Combiner combine(operation, element);
  for (uint32_t offset = 0; offset < bytes; offset += element.bytes()) {
    uint64_t operand = 0;
    std::memcpy(&operand, source + offset, element.bytes());
    updateAtomically(
        target + offset, element.bytes(), [&](uint64_t old) { return combine(old, operand); },
        recorder);
  }
}

void startStore(Warp &warp, unsigned lane, Transfer transfer,
                std::optional<Combiner::Operation> reduction) {
  SharedMemory &shared = warp.block.shared;
  SharedAccess access{SharedAccess::Kind::AsyncRead, warp.site(lane), SharedAccess::Proxy::Async};
  std::erase_if(transfer.chunks, [](const Transfer::Chunk &chunk) { return !chunk.numInside; });
  for (const Transfer::Chunk &chunk : transfer.chunks)
    shared.read(access, chunk.shared, chunk.numInside);
  warp.state.bulkStores.issue(
      lane, [=, &shared, &block = warp.block, pc = warp.pc(), transfer = std::move(transfer)] {
        transfer.checkMap();
        std::optional recorder = block.record(pc);
        for (auto [address, bytes, global] : transfer.chunks) {
          if (recorder && !reduction)
            recorder->write(reinterpret_cast<uint64_t>(global), bytes, shared.peek(address));
          if (reduction)
            reduceInto(global, shared.peek(address), bytes, transfer.element, *reduction, recorder);
          else
            std::memcpy(global, shared.peek(address), bytes);
          shared.complete(access, address, bytes, access.site.thread);
        }
      });
}

/// The global side of a copy: a tensor map with coordinates, or an address with a size.
struct GlobalOperand {
  Address address;
  Rows coordinates;
  Row sizes = 0;
  bool isGather = false;

  void take(Decoder &decoder, unsigned rank) {
    isGather = rank == 2 && !decoder.takeAny({"tile::gather4", "tile::scatter4"}).empty();
    if (isGather)
      decoder.requireTarget(100);
    if (rank)
      std::tie(address, coordinates) = decoder.tensorAddress(isGather ? 1 + kGatheredRows : rank);
    else
      address = decoder.address(Space::Global);
  }

  Transfer plan(Warp &warp, unsigned lane, Direction direction, const Address &shared) const {
    TransferPlanner planner(warp, lane, direction, shared);
    Location location = locate(warp, address, lane);
    if (coordinates.empty())
      return planner.planRange(location, warp[sizes][lane]);
    llvm::SmallVector<int32_t, TensorMap::kMaxRank> start;
    for (Row coordinate : coordinates)
      start.push_back(warp[coordinate][lane]);
    TensorMap map = loadTensorMap(warp, lane, location);
    Transfer transfer = planner.planBox(map, start, isGather);
    // Triton's producers rewrite a map without waiting, and count on TMA to have read it by then.
    if (location.space == Space::Global && warp.block.programOrder)
      transfer.checkMap = [now = findTensorMap(warp, lane, location),
                           then = std::bit_cast<MapBytes>(map), &reporter = warp.block.reporter,
                           site = warp.site(lane)] {
        if (!std::equal(then.begin(), then.end(), now))
          reporter.fault(site, "the tensor map of this copy was rewritten before the copy ended");
      };
    return transfer;
  }
};

/// A multicast reaches the same places in each block of its mask. With `.cta_group::2`, each
/// signal goes to the block of the pair that has the mbarrier's parity of rank.
Action decodeLoad(Decoder &decoder, unsigned rank) {
  decoder.expect("mbarrier::complete_tx::bytes");
  llvm::StringRef group = decoder.takeAny({"cta_group::1", "cta_group::2"});
  if (!group.empty())
    decoder.requireTarget(100);
  unsigned pairBit = group == "cta_group::2";
  Address shared = decoder.address(Space::Shared);
  GlobalOperand global;
  global.take(decoder, rank);
  if (!rank)
    global.sizes = decoder.source(32);
  Address mbarrier = decoder.address(Space::Shared);
  mbarrier.reachesCluster |= pairBit;
  std::optional<Row> masks;
  if (decoder.take("multicast::cluster"))
    masks = decoder.source(16);
  skipCacheHints(decoder);
  return [=](Warp &warp, LaneMask lanes) {
    Cluster &cluster = warp.block.cluster;
    for (unsigned lane : EachLane{lanes}) {
      Transfer transfer = global.plan(warp, lane, Load, shared);
      SharedPlace signalled = locateMbarrier(warp, mbarrier, lane);
      if ((signalled.block->rank ^ transfer.block->rank) & ~pairBit)
        warp.fault(lane, "the mbarrier of a copy must be in the block that it writes to");
      std::vector<ChunkValue> values = readChunks(warp, transfer);
      auto addresses = llvm::map_range(transfer.chunks, std::mem_fn(&Transfer::Chunk::shared));
      uint16_t mask = masks ? warp[*masks][lane] : 1 << transfer.block->rank;
      for (Block *target : cluster.reachAll(warp, lane, mask)) {
        unsigned told = (target->rank & ~pairBit) | (signalled.block->rank & pairBit);
        signalLater(warp, lane, {&cluster.reach(warp, lane, told), signalled.address},
                    deliver(warp, lane, *target, {addresses.begin(), addresses.end()}, values,
                            [check = transfer.checkMap](unsigned) { check(); }),
                    /*releases=*/target != &warp.block);
      }
    }
  };
}

/// From this block's shared memory to another's.
Action decodeSend(Decoder &decoder) {
  decoder.expect("mbarrier::complete_tx::bytes");
  Address to = decoder.address(Space::Shared), from = decoder.address(Space::Shared);
  Row sizes = decoder.source(32);
  return [=, mbarrier = decoder.address(Space::Shared)](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      uint32_t bytes = warp[sizes][lane];
      uint32_t source = locateShared(warp, from, lane, bytes, kChunkBytes);
      SharedPlace target = locateInCluster(warp, to, lane, bytes, kChunkBytes);
      SharedPlace signalled = locateMbarrier(warp, mbarrier, lane);
      if (bytes % kChunkBytes || signalled.block != target.block)
        warp.fault(lane, "a bulk copy has a multiple of 16 bytes, and an mbarrier where it lands");
      SharedMemory &own = warp.block.shared;
      SharedAccess read{SharedAccess::Kind::AsyncRead, warp.site(lane), SharedAccess::Proxy::Async};
      std::vector<ChunkValue> values(bytes / kChunkBytes);
      std::copy_n(own.read(read, source, bytes), bytes,
                  reinterpret_cast<std::byte *>(values.data()));
      warp.block.tallies[warp.pc()].sharedBytes[Load] += bytes;
      std::vector<uint32_t> addresses;
      for (uint32_t offset = 0; offset < bytes; offset += kChunkBytes)
        addresses.push_back(target.address + offset);
      auto release = [=, &own](unsigned agent) { own.complete(read, source, bytes, agent); };
      signalLater(warp, lane, signalled,
                  deliver(warp, lane, *target.block, std::move(addresses), values, release));
    }
  };
}

Action decodeStore(Decoder &decoder, unsigned rank) {
  decoder.expect("bulk_group");
  std::optional<Combiner::Operation> reduction;
  std::optional<Type> element;
  if (decoder.take("reduce")) {
    reduction = Combiner::takeOperation(decoder);
    decoder.take("noftz");
    if (!rank)
      element =
          decoder.takeType({"f16", "bf16", "b32", "u32", "s32", "b64", "u64", "s64", "f32", "f64"});
  }
  GlobalOperand global;
  global.take(decoder, rank);
  Address shared = decoder.address(Space::Shared);
  if (!rank)
    global.sizes = decoder.source(32);
  skipCacheHints(decoder);
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      Transfer transfer = global.plan(warp, lane, Store, shared);
      transfer.element = element.value_or(transfer.element);
      startStore(warp, lane, std::move(transfer), reduction);
    }
  };
}

Action decodePrefetch(Decoder &decoder, unsigned rank) {
  decoder.expect("L2");
  decoder.expect("global");
  GlobalOperand().take(decoder, rank);
  if (!rank)
    decoder.source(32);
  skipCacheHints(decoder);
  return doNothing();
}

struct Field {
  unsigned offset, bytes, count = 1;
};

Action decodeReplaceField(Decoder &decoder) {
  constexpr unsigned kRank = TensorMap::kMaxRank;
  static const llvm::StringMap<Field> kFields = {
      {"global_address", {offsetof(TensorMap, address), 8}},
      {"global_stride", {offsetof(TensorMap, strides), 8, kRank - 1}},
      {"global_dim", {offsetof(TensorMap, sizes), 4, kRank}},
      {"box_dim", {offsetof(TensorMap, box), 4, kRank}},
      {"element_stride", {offsetof(TensorMap, elementStrides), 4, kRank}},
      {"rank", {offsetof(TensorMap, rankMinusOne), 4}},
      {"elemtype", {offsetof(TensorMap, element), 4}},
      {"interleave_layout", {offsetof(TensorMap, interleave), 4}},
      {"swizzle_mode", {offsetof(TensorMap, swizzle), 4}},
      {"fill_mode", {offsetof(TensorMap, fill), 4}},
  };
  decoder.expect("tile");
  decoder.expect("b1024");
  llvm::StringRef name =
      decoder.takeIf([](llvm::StringRef word) { return kFields.contains(word); });
  if (name.empty())
    decoder.reject("expected a field such as .global_address");
  Field field = kFields.at(name);
  decoder.takeType({field.bytes == 8 ? "b64" : "b32"});
  Address address = decoder.address(decoder.takeSpace());
  uint64_t axis = field.count > 1 ? decoder.immediate() : 0;
  if (axis >= field.count)
    decoder.reject("the axis is out of range");
  address.offset += field.offset + axis * field.bytes;
  return [=, values = decoder.source(field.bytes * 8)](Warp &warp, LaneMask lanes) {
    Request request(warp, field.bytes);
    for (unsigned lane : EachLane{lanes})
      request.store(lane, locate(warp, address, lane), &warp[values][lane]);
  };
}

Action decodePublishMap(Decoder &decoder) {
  decoder.expect("tensormap::generic");
  decoder.expectSyncAligned();
  takeMemoryOrder(decoder);
  if (decoder.takeSpace() != Space::Global || decoder.takeSpace() != Space::Shared)
    decoder.reject("expected .global.shared::cta");
  Address target = decoder.address(Space::Global), source = decoder.address(Space::Shared);
  if (decoder.immediate() != sizeof(TensorMap))
    decoder.reject("a tensor map has 128 bytes");
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.gatherWholeWarp(lanes))
      return;
    Block &block = warp.block;
    uint32_t from = locateShared(warp, source, 0, sizeof(TensorMap), kBoxAlignment);
    Location to = locate(warp, target, 0);
    std::memcpy(
        block.plan.global.access({to.address, sizeof(TensorMap), kChunkBytes, true, to.base},
                                 warp.site(0), block.reporter),
        block.shared.read({SharedAccess::Kind::Read, warp.site(0), SharedAccess::Proxy::Generic,
                           SharedAccess::Owner::Warp},
                          from, sizeof(TensorMap)),
        sizeof(TensorMap));
  };
}

Action decodeTensorMap(Decoder &decoder) {
  decoder.requireTarget(90);
  decoder.instruction.pipe = Pipe::Memory;
  return decoder.expectAny({"replace", "cp_fenceproxy"}) == "replace" ? decodeReplaceField(decoder)
                                                                      : decodePublishMap(decoder);
}

} // namespace

Action decodeBulkCopy(Decoder &decoder) {
  decoder.requireTarget(90);
  if (decoder.take("commit_group"))
    return [](Warp &warp, LaneMask lanes) { warp.state.bulkStores.commit(lanes); };
  if (decoder.take("wait_group")) {
    decoder.take("read");
    return [numKept = decoder.immediate()](Warp &warp, LaneMask lanes) {
      warp.state.bulkStores.wait(lanes, numKept, [](const auto &complete) { complete(); });
    };
  }

  decoder.instruction.pipe = Pipe::Memory;
  decoder.instruction.width = Width::Bulk;
  unsigned rank = 0;
  if (decoder.take("tensor")) {
    rank = decoder.expectAny({"1d", "2d", "3d", "4d", "5d"}).front() - '0';
    decoder.take("tile");
  }
  if (decoder.take("prefetch"))
    return decodePrefetch(decoder, rank);
  Space to = decoder.takeSpace(), from = decoder.takeSpace();
  if (to == Space::Shared && from == Space::Global)
    return decodeLoad(decoder, rank);
  if (to == Space::Global && from == Space::Shared)
    return decodeStore(decoder, rank);
  if (to == Space::Shared && from == Space::Shared && !rank)
    return decodeSend(decoder);
  decoder.reject("expected the state spaces of a copy, such as .shared::cluster.global");
}

void addTensorMaps(InstructionSet &set) { set.add({"tensormap"}, decodeTensorMap); }

} // namespace ridge::emulator
