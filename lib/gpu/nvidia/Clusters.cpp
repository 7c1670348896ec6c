// How the producers of a cluster find out which tiles they have in common.
//
// They go in rounds. In each, every producer that has not left sends one message to each other one
// and waits for theirs: lane `r` deals with the program of rank `r`. A message follows the wait for
// an empty stage, so it also gives leave to fill that stage. Nobody can get two rounds ahead, so
// the rounds take the two halves of the mailbox in turn.

#include "lib/core/TensorMapRecipe.h"
#include "lib/gpu/nvidia/NvidiaLowering.h"

using namespace mlir;
using mlir::LLVM::ICmpPredicate;

namespace ridge::gpu {

static constexpr int64_t kEntryBytes = ClusterJoinOp::kEntryBytes;
/// An entry starts with a tag that names the op and the stage, or with this one.
static constexpr int kLeaving = 0;
static constexpr int kTagsPerOp = 256;

static int64_t getHalfBytes(ClusterJoinOp join) {
  return ClusterJoinOp::getMailboxBytes(join.getSize(), join.getTiles()) / 2;
}

/// It starts with its mbarrier.
static Value getHalf(NvidiaLowering &b, Value number) {
  ClusterJoinOp join = b.cluster.join;
  return locateBuffer(b, join.getMailbox(), b.multiply(number, getHalfBytes(join)));
}

Value getRank(NvidiaLowering &b) { return b.make<NVVM::ClusterId>(b.getI32Type()); }

Value getRankBit(NvidiaLowering &b) { return b.make<LLVM::ShlOp>(b.i32(1), getRank(b)); }

void initialiseForCluster(NvidiaLowering &b, ValueRange mbarriers) {
  b.requirePtx(81, /*isArchSpecific=*/true);
  b.when(b.areClear(b.block.size() - 1), [&] {
    for (Value mbarrier : mbarriers)
      b.ptx("mbarrier.init.shared::cta.b64 [$0], 1;", "r", {}, mbarrier);
    b.ptx("fence.mbarrier_init.release.cluster;", "~{memory}", {}, {});
  });
  b.ptx("barrier.cluster.arrive.relaxed.aligned;", "~{memory}", {}, {});
  b.ptx("barrier.cluster.wait.aligned;", "~{memory}", {}, {});
}

/// A launch without clusters makes each program one of its own, which then has no peers.
void lower(NvidiaLowering &b, ClusterJoinOp op) {
  Type word = b.getI32Type();
  b.cluster = {op, b.allocateLocal(word), b.allocateLocal(word)};
  Value end = b.make<LLVM::ShlOp>(b.i32(1), b.make<NVVM::ClusterDim>(word));
  b.make<LLVM::StoreOp>(b.subtract(b.subtract(end, b.i32(1)), getRankBit(b)), b.cluster.peers);
  b.make<LLVM::StoreOp>(b.i32(0), b.cluster.round);
  initialiseForCluster(b, {getHalf(b, b.i32(0)), getHalf(b, b.i32(1))});
}

static Value ballot(NvidiaLowering &b, Value predicate) {
  return b.ptx("vote.sync.ballot.b32 $0, $1, -1;", "=r,b", b.getI32Type(), predicate).front();
}

/// Returns, for each entry, a bit for each of `peers` that sent the same.
static Registers exchange(NvidiaLowering &b, Value peers, ArrayRef<Registers> entries) {
  Type word = b.getI32Type();
  int64_t tiles = b.cluster.join.getTiles();
  Value round = b.make<LLVM::LoadOp>(word, b.cluster.round), half = getHalf(b, b.mask(round, 1));
  b.make<LLVM::StoreOp>(b.add(round, b.i32(1)), b.cluster.round);
  Value lane = b.applyToThread(BitMatrix::identity(b.block.warpSize));
  Value isPeer =
      b.compare(ICmpPredicate::ne, b.mask(b.make<LLVM::LShrOp>(peers, lane), 1), b.i32(0));
  auto locate = [&](Value start, Value sender, int64_t tile) {
    return b.advance(b.advance(start, b.multiply(sender, tiles * kEntryBytes)),
                     b.i32((1 + tile) * kEntryBytes));
  };

  // All messages are equally long, since the programs may be at different loads.
  b.when(isPeer, [&] {
    Value theirs = b.ptx("mapa.shared::cluster.u32 $0, $1, $2;", "=r,r,r", half.getType(),
                         {half, lane}, InstructionKind::Pure)
                       .front();
    for (int64_t tile : llvm::seq(tiles)) {
      Registers operands = {locate(theirs, getRank(b), tile), theirs};
      llvm::append_range(operands, entries[tile % entries.size()]);
      b.ptx("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [$0], {$2, $3, $4, $5}, "
            "[$1];",
            "r,r,r,r,r,r,~{memory}", {}, operands);
    }
  });
  b.ptx("@$2 mbarrier.arrive.expect_tx.shared.b64 _, [$0], $1;", "r,r,b,~{memory}", {},
        {half, b.multiply(b.make<LLVM::CtPopOp>(peers), tiles * kEntryBytes),
         b.areClear(b.block.warpSize - 1)});
  waitForPhase(b, half, b.mask(b.make<LLVM::LShrOp>(round, b.i32(1)), 1));

  Registers sharers;
  for (auto [tile, ours] : llvm::enumerate(entries)) {
    Registers theirs = b.when(isPeer, Registers(ours.size(), b.i32(kLeaving)), [&] {
      return b.ptx("ld.shared.v4.b32 {$0, $1, $2, $3}, [$4];", "=r,=r,=r,=r,r,~{memory}",
                   SmallVector<Type>(ours.size(), word), locate(half, lane, tile));
    });
    Value isSame;
    for (auto [our, their] : llvm::zip_equal(ours, theirs))
      isSame = b.both(isSame, b.compare(ICmpPredicate::eq, our, their));
    sharers.push_back(ballot(b, isSame));
    if (tile == 0)
      b.make<LLVM::StoreOp>(ballot(b, b.compare(ICmpPredicate::ne, theirs[0], b.i32(kLeaving))),
                            b.cluster.peers);
  }
  return sharers;
}

static Registers exchangeWithAnyPeers(NvidiaLowering &b, ArrayRef<Registers> entries) {
  Value peers = b.make<LLVM::LoadOp>(b.getI32Type(), b.cluster.peers);
  return b.when(b.compare(ICmpPredicate::ne, peers, b.i32(0)), Registers(entries.size(), b.i32(0)),
                [&] { return exchange(b, peers, entries); });
}

Registers findSharers(NvidiaLowering &b, TmaLoadOp op) {
  Value tag = b.add(b.getScalar(op.getStage()), b.i32(++b.cluster.numLoads * kTagsPerOp));
  SmallVector<Registers, 2> entries(op.getMemDescs().size(), Registers{tag});
  for (auto [number, coordinate] : llvm::enumerate(op.getCoordinates()))
    entries[number / kTensorMapRank].push_back(b.getScalar(coordinate));
  // Each program makes its own late maps, so equal coordinates do not mean equal tiles.
  for (auto [entry, map] : llvm::zip_equal(entries, op.getMaps().getAsRange<TensorMapAttr>()))
    if (map.getLate())
      entry.back() = getRank(b);
  return exchangeWithAnyPeers(b, entries);
}

void lower(NvidiaLowering &b, ClusterLeaveOp) {
  b.when(isFirstWarp(b),
         [&] { exchangeWithAnyPeers(b, Registers(1 + kTensorMapRank, b.i32(kLeaving))); });
}

} // namespace ridge::gpu
