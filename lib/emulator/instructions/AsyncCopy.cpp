// `cp.async`: each thread copies a few bytes from global to shared memory, and waits for its own.

#include "lib/emulator/decode/KernelBuilder.h"
#include "lib/emulator/instructions/BulkCopy.h"
#include "lib/emulator/instructions/Memory.h"
#include "lib/emulator/instructions/Synchronisation.h"

#include <cstring>

namespace ridge::emulator {

static void land(Warp &warp, const AsyncCopy &copy, unsigned agent) {
  warp.block.shared.complete({SharedAccess::Kind::AsyncWrite, copy.site}, copy.address, copy.bytes,
                             agent);
}

static Action decodeCopy(Decoder &decoder) {
  bool bypassesL1 = decoder.expectAny({"ca", "cg"}) == "cg";
  if (decoder.takeSpace() != Space::Shared || decoder.takeSpace() != Space::Global)
    decoder.reject("expected .shared.global");
  Address target = decoder.address(Space::Shared), source = decoder.address(Space::Global);
  int64_t size = decoder.immediate();
  if (size != 16 && (bypassesL1 || (size != 4 && size != 8)))
    decoder.reject("a copy has 16 bytes, or with .ca also 4 or 8");
  uint32_t bytes = size;
  describeAccess(decoder, bytes);

  Row sourceSizes = decoder.builder.constant(bytes);
  Predicate ignoresSource{decoder.builder.constant(0)};
  if (decoder.isPredicateNext())
    ignoresSource = decoder.predicate();
  else if (decoder.numOperandsLeft() > decoder.statement.spelling.contains("cache_hint"))
    sourceSizes = decoder.source(32);
  skipCacheHints(decoder);

  return [=](Warp &warp, LaneMask lanes) {
    Request request(warp, bytes);
    for (unsigned lane : EachLane{lanes}) {
      uint32_t used = warp.test(ignoresSource, lane) ? 0 : warp[sourceSizes][lane];
      if (used > bytes)
        warp.fault(lane, "the source size " + llvm::Twine(used) + " exceeds the copy's size");
      std::array<std::byte, 16> value = {};
      if (used)
        std::memcpy(value.data(), request.loadGlobal(lane, locate(warp, source, lane), used), used);
      AsyncCopy copy{warp.site(lane), locateShared(warp, target, lane, bytes, bytes), bytes};
      request.countShared(lane, copy.address, Store);
      warp.block.shared.write({SharedAccess::Kind::AsyncWrite, copy.site}, copy.address,
                              value.data(), bytes);
      warp.state.copies.issue(lane, copy);
    }
  };
}

/// Makes the thread's copies so far arrive at an mbarrier when they complete.
static Action decodeArriveWhenDone(Decoder &decoder) {
  decoder.expect("arrive");
  decoder.takeType({"b64"});
  bool isExtra = !decoder.take("noinc");
  return [=, address = decoder.address(decoder.takeSpace())](Warp &warp, LaneMask lanes) {
    warp.block.cluster.noteMbarrierProgress();
    for (unsigned lane : EachLane{lanes}) {
      Mbarrier &mbarrier = findMbarrier(warp, address, lane);
      if (isExtra)
        mbarrier.expectArrival();
      // A later arrival also waits for these copies, and another thread may await that one first.
      // They then still land on behalf of this mbarrier, so that both tell of them.
      warp.state.copies.forEachInFlight(laneBit(lane), [&](AsyncCopy &copy) {
        copy.agent = copy.agent.value_or(mbarrier.getAgent());
      });
      auto complete = [&warp, &mbarrier, lane,
                       count = warp.state.copies.numIssued()](unsigned agent) {
        // Copies that the thread has waited for have landed as its own writes.
        if (warp.state.waitedForCopies & laneBit(lane))
          mbarrier.follow(warp, lane);
        warp.state.copies.waitForFirst(laneBit(lane), count, [&](const AsyncCopy &copy) {
          land(warp, copy, *copy.agent);
          if (copy.agent != agent)
            mbarrier.publishAgent(*copy.agent);
        });
      };
      mbarrier.attach({.arrivals = 1, .complete = complete});
    }
  };
}

static Action decodeAsyncCopy(Decoder &decoder) {
  decoder.expect("async");
  decoder.instruction.pipe = Pipe::Control;
  if (decoder.take("bulk"))
    return decodeBulkCopy(decoder);
  if (decoder.take("mbarrier"))
    return decodeArriveWhenDone(decoder);
  if (decoder.take("commit_group"))
    return [](Warp &warp, LaneMask lanes) { warp.state.copies.commit(lanes); };
  llvm::StringRef wait = decoder.takeAny({"wait_group", "wait_all"});
  if (wait.empty())
    return decodeCopy(decoder);

  bool commits = wait == "wait_all";
  return [=, numKept = commits ? 0 : decoder.immediate()](Warp &warp, LaneMask lanes) {
    warp.state.copies.commit(commits ? lanes : 0);
    warp.state.waitedForCopies |= lanes;
    warp.state.copies.wait(lanes, numKept,
                           [&](const AsyncCopy &copy) { land(warp, copy, copy.site.thread); });
  };
}

void addAsyncCopies(InstructionSet &set) { set.add({"cp"}, decodeAsyncCopy); }

} // namespace ridge::emulator
