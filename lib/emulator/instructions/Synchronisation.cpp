// Barriers, fences and mbarriers.

#include "lib/emulator/instructions/Synchronisation.h"

#include "lib/emulator/decode/KernelBuilder.h"
#include "lib/emulator/instructions/Lanewise.h"
#include "lib/emulator/instructions/Memory.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::emulator {

static constexpr uint32_t kMbarrierBytes = 8;
static constexpr uint32_t kMaxMbarrierCount = (1 << 20) - 1;

/// Unlike the other collectives, this one may be reached through different instructions.
static Action decodeWarpBarrier(Decoder &decoder) {
  decoder.expect("sync");
  return [masks = decoder.source(32)](Warp &warp, LaneMask lanes) {
    LaneMask &waiting = warp.state.atWarpBarrier, &released = warp.state.pastWarpBarrier;
    waiting |= lanes & ~released;
    for (unsigned lane : EachLane{lanes}) {
      LaneMask members = warp[masks][lane] & warp.liveLanes();
      if (!(members & laneBit(lane)))
        warp.fault(lane, "a thread is not in its own member mask");
      if (members & ~waiting)
        continue;
      warp.block.ordering.syncLanes(warp.id, members);
      waiting &= ~members;
      released |= members;
    }
    if (lanes & ~released)
      warp.stall(lanes & ~released, "other members of its warp at a warp barrier");
    released &= ~lanes;
  };
}

/// A relaxed arrival orders accesses too, as one at an mbarrier does here.
static Action decodeClusterBarrier(Decoder &decoder) {
  decoder.requireTarget(90);
  bool waits = decoder.expectAny({"arrive", "wait"}) == "wait", isAligned = decoder.take("aligned");
  takeMemoryOrder(decoder);
  return [=](Warp &warp, LaneMask lanes) {
    if (isAligned && !warp.gather(lanes, kAllLanes, "the rest of its warp at a divergent barrier"))
      return;
    ClusterBarrier &barrier = warp.block.cluster.barrier;
    return waits ? barrier.wait(warp, lanes) : barrier.arrive(warp, lanes);
  };
}

static Action decodeBarrier(Decoder &decoder) {
  decoder.instruction.pipe = Pipe::Control;
  if (decoder.take("warp"))
    return decodeWarpBarrier(decoder);
  if (decoder.take("cluster"))
    return decodeClusterBarrier(decoder);
  decoder.take("cta");
  bool isAligned = decoder.opcode == "bar" || decoder.take("aligned");
  llvm::StringRef kind = decoder.expectAny({"sync", "arrive", "red"}), reduction;
  Row result = 0;
  if (kind == "red") {
    reduction = decoder.expectAny({"popc", "and", "or"});
    result = decoder.result(decoder.takeType({reduction == "popc" ? "u32" : "pred"}).bits);
  }
  Row ids = decoder.source(32);
  std::optional<Row> counts;
  if (kind == "arrive" || decoder.numOperandsLeft() > !reduction.empty())
    counts = decoder.source(32);
  Predicate vote = reduction.empty() ? Predicate{ids} : decoder.predicate();

  return [=, waits = kind != "arrive"](Warp &warp, LaneMask lanes) {
    unsigned lead = firstLane(lanes);
    uint32_t id = warp[ids][lead];
    Barrier::Arrival arrival{std::nullopt, isAligned, waits, warp.select(vote)};
    if (counts)
      arrival.numThreads = warp[*counts][lead];
    if (id >= warp.block.barriers.size() || arrival.numThreads.value_or(0) % kWarpSize ||
        arrival.numThreads == 0u)
      warp.fault(lead, "a barrier's number must be below 16, and its count a multiple of 32");

    Barrier &barrier = warp.block.barriers[id];
    LaneMask passing = barrier.arrive(warp, lanes, arrival);
    auto [numTrue, numCast] = barrier.votesFor(warp);
    for (unsigned lane : EachLane{reduction.empty() ? 0 : passing})
      warp[result][lane] =
          reduction == "popc" ? numTrue : numTrue >= (reduction == "and" ? numCast : 1);
  };
}

static Action decodeProxyFence(Decoder &decoder) {
  decoder.requireTarget(90);
  if (decoder.take("tensormap::generic")) {
    takeMemoryOrder(decoder);
    if (decoder.hasOperand()) {
      decoder.address(Space::Generic);
      decoder.immediate();
    }
    return doNothing();
  }
  decoder.expect("async");
  if (decoder.takeSpace() == Space::Global)
    return doNothing();
  return [](Warp &warp, LaneMask lanes) { warp.block.ordering.fenceProxy(warp.id, lanes); };
}

static Action decodeFence(Decoder &decoder) {
  decoder.instruction.pipe = Pipe::Control;
  if (decoder.take("proxy"))
    return decodeProxyFence(decoder);
  if (decoder.takeAny({"gl", "mbarrier_init"}) != "mbarrier_init") {
    decoder.instruction.sync = Sync::Fence;
    decoder.instruction.releases = decoder.instruction.acquires = true;
  }
  takeMemoryOrder(decoder);
  return [](Warp &warp, LaneMask lanes) {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    warp.state.fenced |= lanes;
  };
}

SharedPlace locateMbarrier(const Warp &warp, const Address &address, unsigned lane) {
  return locateInCluster(warp, address, lane, kMbarrierBytes, kMbarrierBytes);
}

Mbarrier &findMbarrier(Warp &warp, SharedPlace place, unsigned lane) {
  auto [block, address] = place;
  auto found = block->mbarriers.find(address);
  if (found == block->mbarriers.end())
    block->reporter.fault(warp.site(lane),
                          llvm::formatv("uninitialised mbarrier at offset {0} of shared memory",
                                        address - kSharedBase));
  block->shared.read({SharedAccess::Kind::StrongRead, warp.site(lane)}, address, kMbarrierBytes);
  return found->second;
}

Mbarrier &findMbarrier(Warp &warp, Address address, unsigned lane) {
  address.reachesCluster = false;
  return findMbarrier(warp, locateMbarrier(warp, address, lane), lane);
}

void signalLater(Warp &warp, unsigned lane, SharedPlace place, Mbarrier::Signal signal,
                 bool releases) {
  Mbarrier &mbarrier = findMbarrier(warp, place, lane);
  if (releases || place.block != &warp.block) {
    Knowledge known;
    warp.block.ordering.release(warp.id, laneBit(lane), known);
    signal.complete = [&mbarrier, known = std::move(known),
                       complete = std::move(signal.complete)](unsigned agent) mutable {
      complete(agent);
      mbarrier.publish(known);
    };
  }
  mbarrier.attach(std::move(signal));
  warp.block.cluster.noteMbarrierProgress();
}

static uint32_t readCount(const Warp &warp, Row counts, unsigned lane, uint32_t least) {
  uint32_t count = warp[counts][lane];
  if (count < least || count > kMaxMbarrierCount)
    warp.fault(lane, "an mbarrier's count of " + llvm::Twine(count) + " is out of range");
  return count;
}

/// `init`, or with no count `inval`. Neither is atomic, so uses must be ordered with them.
static Action replaceMbarrier(Address address, std::optional<Row> counts) {
  return [=](Warp &warp, LaneMask lanes) {
    Block &block = warp.block;
    for (unsigned lane : EachLane{lanes}) {
      uint32_t place = locateShared(warp, address, lane, kMbarrierBytes, kMbarrierBytes);
      if (auto old = block.mbarriers.find(place); old != block.mbarriers.end()) {
        if (old->second.hasSignalsInFlight())
          warp.fault(lane, "an mbarrier is discarded before the wait for its copies");
        block.mbarriers.erase(old);
      }
      uint64_t count = counts ? readCount(warp, *counts, lane, 1) : 0;
      block.shared.write({SharedAccess::Kind::Write, warp.site(lane), SharedAccess::Proxy::Neutral},
                         place, &count, sizeof count);
      if (counts)
        block.mbarriers.try_emplace(place, block.ordering, count);
    }
  };
}

static Action decodeArrive(Decoder &decoder, Space space, bool drops) {
  bool expectsBytes = decoder.take("expect_tx");
  decoder.take("noComplete");
  Row token = decoder.result(64);
  Address address = decoder.address(space);
  Row counts = decoder.hasOperand() ? decoder.source(32) : decoder.builder.constant(1);
  return [=](Warp &warp, LaneMask lanes) {
    warp.block.cluster.noteMbarrierProgress();
    for (unsigned lane : EachLane{lanes}) {
      uint32_t count = readCount(warp, counts, lane, !expectsBytes);
      warp[token][lane] =
          findMbarrier(warp, locateMbarrier(warp, address, lane), lane)
              .arrive(warp, lane, expectsBytes ? 1 : count, expectsBytes ? count : 0, drops);
    }
  };
}

/// `try_wait` stalls, as it may on a GPU, and fails only when nothing else in the cluster can run.
/// It then fails once in a turn, so that a deadlock costs little to find.
static Action decodeWait(Decoder &decoder, Space space, bool mayStall) {
  bool byParity = decoder.take("parity");
  Row result = decoder.result(1);
  Address address = decoder.address(space);
  Row phases = decoder.source(byParity ? 32 : 64);
  if (mayStall && decoder.hasOperand())
    decoder.source(32);
  return [=](Warp &warp, LaneMask lanes) {
    llvm::SmallDenseMap<Mbarrier *, LaneMask> succeeded;
    for (unsigned lane : EachLane{lanes}) {
      Mbarrier &mbarrier = findMbarrier(warp, address, lane);
      auto isOver = [&] { return (mbarrier.phase() ^ warp[phases][lane]) & 1; };
      if (!isOver())
        mbarrier.settle();
      if (isOver())
        succeeded[&mbarrier] |= laneBit(lane);
      bool givesUp =
          warp.block.cluster.areWaitsTimingOut() && !(warp.state.timedOut & laneBit(lane));
      if (isOver() || !mayStall || givesUp)
        warp[result][lane] = isOver();
      else
        warp.stall(laneBit(lane), "the end of an mbarrier's phase");
      if (!isOver() && givesUp)
        warp.state.timedOut |= laneBit(lane);
    }
    for (auto [mbarrier, waiters] : succeeded)
      mbarrier->acquire(warp, waiters);
  };
}

static Action decodeMbarrier(Decoder &decoder) {
  decoder.instruction.pipe = Pipe::Control;
  llvm::StringRef operation =
      decoder.expectAny({"init", "inval", "arrive", "arrive_drop", "expect_tx", "complete_tx",
                         "test_wait", "try_wait"});
  takeMemoryOrder(decoder);
  Space space = decoder.takeSpace();
  decoder.takeType({"b64"});
  if (operation.starts_with("arrive"))
    return decodeArrive(decoder, space, operation == "arrive_drop");
  if (operation.ends_with("wait"))
    return decodeWait(decoder, space, operation == "try_wait");

  Address address = decoder.address(space);
  if (operation == "inval")
    return replaceMbarrier(address, std::nullopt);
  Row counts = decoder.source(32);
  if (operation == "init")
    return replaceMbarrier(address, counts);
  return [=, sign = operation == "expect_tx" ? 1 : -1](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes})
      findMbarrier(warp, locateMbarrier(warp, address, lane), lane)
          .expectBytes(sign * int64_t{readCount(warp, counts, lane, 0)});
  };
}

void addSynchronisation(InstructionSet &set) {
  set.add({"bar", "barrier"}, decodeBarrier);
  set.add({"fence", "membar"}, decodeFence);
  set.add({"mbarrier"}, decodeMbarrier);
}

} // namespace ridge::emulator
