// The instructions with which a block finds and writes the shared memory of others in its cluster.

#include "lib/emulator/instructions/Lanewise.h"
#include "lib/emulator/instructions/Memory.h"
#include "lib/emulator/instructions/Synchronisation.h"

#include <cstring>

namespace ridge::emulator {

static constexpr uint64_t kRankField = uint64_t{0xFF} << kRankShift;

/// The width of a shared or a generic address, both of which have the rank in the same bits.
static unsigned takeAddressBits(Decoder &decoder) {
  decoder.requireTarget(90);
  decoder.take("shared::cluster");
  return decoder.takeType({"u32", "u64"}).bits;
}

static Action decodeMapAddress(Decoder &decoder) {
  unsigned bits = takeAddressBits(decoder);
  return lanewise(decoder, bits, {bits, 32}, [](uint64_t address, uint64_t rank) {
    return (address & ~kRankField) | (rank << kRankShift & kRankField);
  });
}

static Action decodeGetRank(Decoder &decoder) {
  return lanewise(decoder, 32, {takeAddressBits(decoder)},
                  [](uint64_t address) { return (address & kRankField) >> kRankShift; });
}

Action decodeAsyncStore(Decoder &decoder) {
  decoder.requireTarget(90);
  decoder.take("weak");
  decoder.expect("mbarrier::complete_tx::bytes");
  Type type = decoder.takeType({"b32", "b64", "u32", "u64", "s32", "s64", "f32", "f64"});
  Space space = decoder.takeSpace();
  Address address = decoder.address(space);
  Rows values = decoder.sources(decoder.takeVectorLength(), type.bits);
  Address mbarrier = decoder.address(space);
  uint32_t bytes = values.size() * type.bytes();
  describeAccess(decoder, bytes);
  return [=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      auto [block, place] = locateInCluster(warp, address, lane, bytes, bytes);
      SharedPlace signalled = locateMbarrier(warp, mbarrier, lane);
      if (signalled.block != block)
        warp.fault(lane, "the mbarrier of st.async must be in the block that it writes to");
      std::array<std::byte, 16> value;
      for (auto [i, row] : llvm::enumerate(values))
        std::memcpy(&value[i * type.bytes()], &warp[row][lane], type.bytes());
      SharedAccess access{SharedAccess::Kind::AsyncWrite, warp.site(lane)};
      block->shared.write(access, place, value.data(), bytes);
      warp.block.tallies[warp.pc()].sharedBytes[Store] += bytes;
      signalLater(
          warp, lane, signalled,
          {0, bytes, [=](unsigned agent) { block->shared.complete(access, place, bytes, agent); }},
          /*releases=*/true);
    }
  };
}

void addClusters(InstructionSet &set) {
  set.add({"mapa"}, decodeMapAddress);
  set.add({"getctarank"}, decodeGetRank);
}

} // namespace ridge::emulator
