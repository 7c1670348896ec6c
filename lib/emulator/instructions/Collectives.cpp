// Instructions that exchange values among the lanes of a warp. None of them orders memory.

#include "lib/emulator/instructions/Atomics.h"
#include "lib/emulator/instructions/FloatMode.h"
#include "lib/emulator/instructions/Lanewise.h"

namespace ridge::emulator {

/// Takes the member mask. The action calls `exchange(warp, group)` for each group of lanes that
/// name the same members, once all of those that have not exited are there.
template <typename Exchange>
static Action collective(Decoder &decoder, Exchange exchange) {
  decoder.expect("sync");
  decoder.instruction.pipe = Pipe::Shuffle;
  return [=, masks = decoder.source(32)](Warp &warp, LaneMask lanes) {
    while (lanes) {
      LaneMask members = warp[masks][firstLane(lanes)], group = 0;
      for (unsigned lane : EachLane{lanes})
        group |= static_cast<LaneMask>(warp[masks][lane]) == members ? laneBit(lane) : 0;
      if (group & ~members)
        warp.fault(firstLane(group & ~members), "a thread is not in its own member mask");
      if (warp.gather(group, members, "other members of its warp, which have diverged"))
        exchange(warp, group);
      lanes &= ~group;
    }
  };
}

static void broadcast(LaneValues &values, LaneMask lanes, uint64_t value) {
  for (unsigned lane : EachLane{lanes})
    values[lane] = value;
}

static Action decodeShuffle(Decoder &decoder) {
  decoder.takeType({"b32"});
  char mode = decoder.expectAny({"up", "down", "bfly", "idx"}).front();
  std::pair<Row, Row> results = decoder.resultAndPredicate(32);
  Row value = decoder.source(32), operand = decoder.source(32), limits = decoder.source(32);
  return collective(decoder, [=](Warp &warp, LaneMask group) {
    LaneValues offered = warp[value];
    for (int lane : EachLane{group}) {
      int step = warp[operand][lane] % kWarpSize, clamp = warp[limits][lane] % kWarpSize;
      int segmentMask = (warp[limits][lane] >> 8) % kWarpSize;
      int start = lane & segmentMask, bound = start | (clamp & ~segmentMask);
      int source = mode == 'u'   ? lane - step
                   : mode == 'd' ? lane + step
                   : mode == 'b' ? lane ^ step
                                 : start | (step & ~segmentMask);
      bool isInRange = mode == 'u' ? source >= bound : source <= bound;
      warp[results.first][lane] = offered[isInRange ? source : lane];
      warp[results.second][lane] = isInRange;
    }
  });
}

static Action decodeVote(Decoder &decoder) {
  llvm::StringRef mode = decoder.expectAny({"all", "any", "uni", "ballot"});
  Row result = decoder.result(decoder.takeType({mode == "ballot" ? "b32" : "pred"}).bits);
  return collective(decoder, [=, vote = decoder.predicate()](Warp &warp, LaneMask group) {
    LaneMask ballot = warp.select(vote) & group;
    broadcast(warp[result], group,
              mode == "ballot" ? ballot
              : mode == "any"  ? ballot != 0
                               : ballot == group || (mode == "uni" && ballot == 0));
  });
}

static Action decodeMatch(Decoder &decoder) {
  bool needsAll = decoder.expectAny({"any", "all"}) == "all";
  Type type = decoder.takeType({"b32", "b64"});
  std::pair<Row, Row> results = decoder.resultAndPredicate(32);
  return collective(decoder, [=, value = decoder.source(type.bits)](Warp &warp, LaneMask group) {
    LaneValues offered = warp[value];
    for (unsigned lane : EachLane{group}) {
      LaneMask equal = 0;
      for (unsigned other : EachLane{group})
        equal |= type.extend(offered[other] ^ offered[lane]) ? 0 : laneBit(other);
      warp[results.first][lane] = needsAll && equal != group ? 0 : equal;
      warp[results.second][lane] = equal == group;
    }
  });
}

template <typename Combine>
static Action reduceBy(Decoder &decoder, Combine combine) {
  Row result = decoder.result(32), value = decoder.source(32);
  return collective(decoder, [=](Warp &warp, LaneMask group) {
    uint64_t total = warp[value][firstLane(group)];
    for (unsigned lane : EachLane{group & (group - 1)})
      total = combine(total, warp[value][lane]);
    broadcast(warp[result], group, total);
  });
}

static Action decodeReduce(Decoder &decoder) {
  if (!decoder.take("f32"))
    return reduceBy(decoder, Combiner{Combiner::takeOperation(decoder),
                                      decoder.takeType({"b32", "u32", "s32"})});
  decoder.requireTarget(100);
  bool isMax = decoder.expectAny({"min", "max"}) == "max", keepsNan = decoder.take("NaN");
  return reduceBy(decoder, [=](uint64_t first, uint64_t second) {
    double a = kSingle.decode(first), b = kSingle.decode(second);
    return kSingle.encode(keepsNan && std::isunordered(a, b) ? NAN : chooseExtreme(a, b, isMax));
  });
}

static Action decodeElect(Decoder &decoder) {
  decoder.requireTarget(90);
  return collective(decoder,
                    [results = decoder.resultAndPredicate(32)](Warp &warp, LaneMask group) {
                      broadcast(warp[results.first], group, firstLane(group));
                      broadcast(warp[results.second], group, false);
                      warp[results.second][firstLane(group)] = true;
                    });
}

static Action decodeActiveMask(Decoder &decoder) {
  decoder.takeType({"b32"});
  return [result = decoder.result(32)](Warp &warp, LaneMask lanes) {
    broadcast(warp[result], lanes, lanes);
  };
}

void addCollectives(InstructionSet &set) {
  set.add({"shfl"}, decodeShuffle);
  set.add({"vote"}, decodeVote);
  set.add({"match"}, decodeMatch);
  set.add({"redux"}, decodeReduce);
  set.add({"elect"}, decodeElect);
  set.add({"activemask"}, decodeActiveMask);
}

} // namespace ridge::emulator
