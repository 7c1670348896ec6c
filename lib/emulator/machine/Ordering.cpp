#include "lib/emulator/machine/Ordering.h"

#include <algorithm>

namespace ridge::emulator {

static void joinBounds(std::vector<Time> &bounds, const std::vector<Time> &others) {
  bounds.resize(std::max(bounds.size(), others.size()));
  for (size_t agent = 0; agent < others.size(); ++agent)
    bounds[agent] = std::max(bounds[agent], others[agent]);
}

static void setBound(std::vector<Time> &bounds, unsigned agent, Time time) {
  bounds.resize(std::max<size_t>(bounds.size(), agent + 1));
  bounds[agent] = time;
}

void Knowledge::join(const Knowledge &other) {
  joinBounds(seen, other.seen);
  joinBounds(fenced, other.fenced);
  fencedEpoch = std::max(fencedEpoch, other.fencedEpoch);
}

void Ordering::reset(unsigned numBlocks, unsigned threadsPerBlock) {
  clock = lastBlockBarrier = 0;
  blockThreads = threadsPerBlock;
  numAgents = numBlocks * threadsPerBlock;
  knowledge.assign(numAgents, std::make_shared<Knowledge>());
  doThreadsDiffer = false;
}

bool Ordering::knowsOfBlock(unsigned thread, unsigned rank) const {
  for (unsigned other = rank * blockThreads; other < (rank + 1) * blockThreads; ++other)
    if (isBelow(0, knowledge[thread]->seen, other))
      return true;
  return false;
}

template <typename Change>
void Ordering::update(unsigned warp, LaneMask lanes, Change change) {
  std::shared_ptr<const Knowledge> before;
  std::shared_ptr<Knowledge> after;
  for (unsigned lane : EachLane{lanes}) {
    std::shared_ptr<const Knowledge> &known = knowledge[warp * kWarpSize + lane];
    if (known != before) {
      before = known;
      after = std::make_shared<Knowledge>(*known);
      change(*after);
    }
    known = after;
  }
  doThreadsDiffer = true;
}

void Ordering::release(unsigned warp, LaneMask lanes, Knowledge &channel) {
  ++clock;
  const Knowledge *joined = nullptr;
  for (unsigned lane : EachLane{lanes}) {
    unsigned thread = warp * kWarpSize + lane;
    if (knowledge[thread].get() != joined)
      channel.join(*(joined = knowledge[thread].get()));
    setBound(channel.seen, thread, clock);
  }
}

void Ordering::releaseAgent(unsigned agent, Knowledge &channel) {
  setBound(channel.seen, agent, ++clock);
}

void Ordering::acquire(unsigned warp, LaneMask lanes, const Knowledge &channel) {
  update(warp, lanes, [&](Knowledge &known) { known.join(channel); });
}

void Ordering::syncLanes(unsigned warp, LaneMask lanes) {
  auto pooled = std::make_shared<Knowledge>();
  release(warp, lanes, *pooled);
  for (unsigned lane : EachLane{lanes})
    knowledge[warp * kWarpSize + lane] = pooled;
  doThreadsDiffer = true;
}

void Ordering::syncBlock(unsigned rank) {
  // Other blocks learn nothing from the barrier, so it cannot start an epoch.
  if (blockThreads < knowledge.size()) {
    auto pooled = std::make_shared<Knowledge>();
    for (unsigned thread = 0; thread < blockThreads; thread += kWarpSize)
      release((rank * blockThreads + thread) / kWarpSize, kAllLanes, *pooled);
    std::fill_n(&knowledge[size_t{rank} * blockThreads], blockThreads, pooled);
    return;
  }
  lastBlockBarrier = ++clock;
  if (!doThreadsDiffer)
    return;
  auto pooled = std::make_shared<Knowledge>();
  for (size_t thread = 0; thread < knowledge.size(); ++thread)
    if (thread == 0 || knowledge[thread] != knowledge[thread - 1])
      pooled->join(*knowledge[thread]);
  // The epoch now covers all that anyone had seen.
  pooled->seen.clear();
  std::ranges::fill(knowledge, pooled);
  doThreadsDiffer = false;
}

void Ordering::fenceProxy(unsigned warp, LaneMask lanes) {
  ++clock;
  update(warp, lanes, [&](Knowledge &known) {
    known.fencedEpoch = lastBlockBarrier;
    joinBounds(known.fenced, known.seen);
    for (unsigned lane : EachLane{lanes})
      setBound(known.fenced, warp * kWarpSize + lane, clock);
  });
}

} // namespace ridge::emulator
