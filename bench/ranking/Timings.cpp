#include "bench/ranking/Timings.h"

#include "autotune/device/Cards.h"
#include "autotune/roofline/Bound.h"
#include "autotune/roofline/GpuEstimate.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/LineIterator.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/xxhash.h"

namespace ridge::bench {

using namespace autotune;

static constexpr llvm::StringRef kHeader =
    "source,device,dtype,M,N,K,layout,BLOCK_M,BLOCK_N,BLOCK_K,GROUP_M,num_warps,num_stages,time_us";

double Group::getBestSeconds() const {
  return std::ranges::min_element(timings, {}, &Timing::seconds)->seconds;
}

double Group::getRegret(llvm::ArrayRef<double> estimates, size_t kept) const {
  auto order = llvm::to_vector(llvm::seq(estimates.size()));
  kept = std::min(kept, order.size());
  std::ranges::partial_sort(order, order.begin() + kept, {},
                            [&](size_t index) { return std::pair(estimates[index], index); });
  double best = HUGE_VAL;
  for (size_t index : llvm::ArrayRef(order).take_front(kept))
    best = std::min(best, timings[index].seconds);
  return best / getBestSeconds();
}

std::vector<double> Group::estimate(const DeviceDescription &device, CacheState caches) const {
  std::vector<double> estimates;
  for (const Timing &timing : timings)
    estimates.push_back(
        timing.demand.shortfall ? HUGE_VAL : estimateOnGpu(timing.demand, device, caches).seconds);
  return estimates;
}

static Group makeGroup(llvm::ArrayRef<llvm::StringRef> row) {
  std::string shape = llvm::formatv("M={0},N={1},K={2}", row[3], row[4], row[5]);
  std::string sizes = llvm::formatv("{0},dtype={1},trans_a={2},trans_b={3}", shape,
                                    row[2] == "tf32" ? "fp32" : row[2], +row[6].starts_with("c"),
                                    +row[6].ends_with("c"));
  return {.card = row[1] == "a100" ? "a100-sxm-80gb" : "h100-sxm",
          .type = row[2].str(),
          .isSweep = row[0] == "sweep",
          .isForFitting = llvm::xxh3_64bits(shape) % 2 == 0,
          .sizes = search::Config::parse(sizes)};
}

std::vector<Group> readTimings(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    throw Error("cannot read '" + path + "': " + file.getError().message());
  llvm::line_iterator line(**file);
  if (line.is_at_end() || line->rtrim() != kHeader)
    throw Error(path + ":1: expected the header " + kHeader.str());
  llvm::SmallVector<llvm::StringRef> names(llvm::split(kHeader, ','));

  std::map<std::string, Group> groups;
  for (++line; !line.is_at_end(); ++line) {
    llvm::SmallVector<llvm::StringRef> row(llvm::split(line->rtrim(), ','));
    double microseconds = 0;
    if (row.size() != names.size() || !llvm::is_contained({"a100", "h100"}, row[1]) ||
        !llvm::to_float(row.back(), microseconds) || microseconds <= 0)
      throw Error(llvm::formatv("{0}:{1}: malformed row", path, line.line_number()).str());
    if (row[2] == "fp32")
      continue;
    auto [entry, isNew] = groups.try_emplace(llvm::join(llvm::ArrayRef(row).take_front(7), ","));
    if (isNew)
      entry->second = makeGroup(row);
    Timing &timing = entry->second.timings.emplace_back();
    timing.seconds = microseconds * 1e-6;
    for (size_t column = 7; column + 1 < row.size(); ++column)
      timing.config.update(search::Config::parse((names[column] + "=" + row[column]).str()));
  }
  auto values = llvm::make_second_range(groups);
  // Sweeps are too few for a hash to halve, so they take turns in order of size.
  std::map<double, Group *> sweeps;
  for (Group &group : values)
    if (group.isSweep)
      sweeps[group.getBestSeconds()] = &group;
  for (auto [rank, sweep] : llvm::enumerate(sweeps))
    sweep.second->isForFitting = rank % 2 == 0;
  return {std::make_move_iterator(values.begin()), std::make_move_iterator(values.end())};
}

namespace {

struct Task {
  const Group *group;
  Timing *timing;
  search::Call call;
};

} // namespace

/// `tasks` share a signature, so one module and its plans serve all their problems.
static void modelTogether(const frontend::JitFunction &function, llvm::MutableArrayRef<Task> tasks,
                          const std::map<std::string, DeviceDescription> &cards) {
  KernelModule kernel(function, tasks.front().call.signature);
  kernel.optimise();
  gpu::ResourcePlanner planner(kernel.module());
  std::map<std::tuple<std::string, int, int>, gpu::ResourcePlan> plans;
  std::optional<WorkAnalysis> work;
  const Group *analysed = nullptr;
  for (auto &[group, timing, call] : tasks) {
    const DeviceDescription &card = cards.at(group->card);
    if (std::exchange(analysed, group) != group)
      work.emplace(kernel.function(), Launch{call.grid, call.arguments});
    call.options.target = card.target;
    auto [plan, isNew] =
        plans.try_emplace({card.name, call.options.numWarps, call.options.numStages});
    if (isNew)
      plan->second = planner.plan(call.options);
    timing->boundSeconds = computeBound(*work, card).seconds;
    timing->demand = getGpuDemand(*work, call.options, plan->second, card);
    if (timing->demand.shortfall)
      timing->compiledSharedBytes =
          KernelModule(function, call.signature).compile(call.options).scratchBytes;
  }
}

void modelTimings(std::vector<Group> &groups, const std::string &kernelPath) {
  search::KernelRef function = search::loadKernel(kernelPath);
  std::map<std::string, DeviceDescription> cards;
  std::map<std::string, std::vector<Task>> bySignature;
  for (Group &group : groups) {
    if (!cards.contains(group.card))
      cards[group.card] = *findCard(group.card);
    auto problem = search::Problem::load(kernelPath, "", "", group.sizes, /*isGpu=*/true);
    for (Timing &timing : group.timings) {
      search::Candidate candidate = problem.bind(timing.config);
      if (!candidate.defect.empty())
        throw Error(group.sizes.str() + ": " + candidate.defect);
      std::vector<Task> &tasks = bySignature[toString(candidate.call.signature)];
      tasks.push_back({&group, &timing, std::move(candidate.call)});
    }
  }

  auto batches = llvm::to_vector(llvm::make_pointer_range(llvm::make_second_range(bySignature)));
  parallelFor(batches.size(), [&](int64_t begin, int64_t end, unsigned) {
    for (int64_t batch = begin; batch < end; ++batch)
      modelTogether(*function, *batches[batch], cards);
  });
}

} // namespace ridge::bench
