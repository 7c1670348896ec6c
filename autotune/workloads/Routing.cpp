#include "autotune/workloads/Routing.h"

#include "llvm/Support/FormatVariadic.h"

#include <numeric>
#include <random>

namespace ridge::tuner {

static constexpr double kMaxEntries = 1 << 28;

Routing Routing::of(const Formula &call, const Config &names) {
  if (call.operands.size() != 4)
    throw call.error(call.text + " takes four arguments: tokens, top_k, experts and block");
  auto read = [&](size_t index, int64_t least) {
    int64_t value = call.operands[index].evaluateInteger(names);
    if (value < least)
      throw call.operands[index].error(
          llvm::formatv("expected at least {0}, but this is {1}", least, value));
    return value;
  };
  int64_t tokens = read(0, 0), topK = read(1, 1), experts = read(2, topK), block = read(3, 1);
  if (1.0 * tokens * topK + 1.0 * experts * block > kMaxEntries)
    throw call.error("the routing table would be too long");

  std::vector<std::vector<int64_t>> received(experts);
  std::vector<int64_t> order(experts);
  std::iota(order.begin(), order.end(), 0);
  // NOLINTNEXTLINE(bugprone-random-generator-seed): every table must see the same picks.
  std::mt19937_64 random;
  for (int64_t pair = 0; pair < tokens * topK; ++pair) {
    int64_t choice = pair % topK;
    std::swap(order[choice], order[choice + random() % (experts - choice)]);
    received[order[choice]].push_back(pair);
  }

  Routing routing = {.padding = tokens * topK};
  for (auto [expert, own] : llvm::enumerate(received)) {
    llvm::append_range(routing.pairs, own);
    routing.pairs.resize(llvm::alignTo(routing.pairs.size(), block), routing.padding);
    routing.experts.resize(routing.pairs.size() / block, expert);
  }
  return routing;
}

} // namespace ridge::tuner
