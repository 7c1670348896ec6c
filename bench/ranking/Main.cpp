// How well the cost model ranks GEMMs that others timed on an A100 and an H100, and how fast.

#include "autotune/device/Cards.h"
#include "autotune/search/Tuner.h"
#include "bench/ranking/Fit.h"
#include "lib/runtime/ThreadPool.h"

#include <CLI/CLI.hpp>

using namespace ridge;
using namespace ridge::autotune;
using namespace ridge::bench;

using Groups = std::vector<const Group *>;

static Groups select(llvm::ArrayRef<Group> groups, llvm::function_ref<bool(const Group &)> wanted) {
  auto selected = llvm::make_pointer_range(groups);
  Groups result;
  llvm::copy_if(selected, std::back_inserter(result),
                [&](const Group *group) { return wanted(*group); });
  return result;
}

static void printRegret(llvm::StringRef label, const Groups &groups,
                        const DeviceDescription &device, CacheState caches) {
  if (groups.empty())
    return;
  static constexpr std::array<size_t, 3> kKept = {1, 5, 10};
  std::array<double, kKept.size()> logSum = {}, worst = {};
  std::vector<double> errors;
  for (const Group *group : groups) {
    std::vector<double> estimates = group->estimate(device, caches);
    for (auto [index, kept] : llvm::enumerate(kKept)) {
      double regret = group->getRegret(estimates, kept);
      logSum[index] += std::log(regret);
      worst[index] = std::max(worst[index], regret);
    }
    for (auto [estimate, timing] : llvm::zip(estimates, group->timings))
      errors.push_back(std::abs(estimate / timing.seconds - 1));
  }
  llvm::outs() << llvm::formatv("  {0,-26}{1,7}", label, groups.size());
  for (auto [sum, most] : llvm::zip(logSum, worst))
    llvm::outs() << llvm::formatv("{0,9:f3} / {1:f2}", std::exp(sum / groups.size()), most);
  llvm::sort(errors);
  llvm::outs() << llvm::formatv("{0,9:p0}\n", errors[errors.size() / 2]);
}

/// Returns whether every bound held.
static bool printBounds(const Groups &groups) {
  int timings = 0, beaten = 0;
  double closest = 0;
  for (const Group *group : groups) {
    for (const Timing &timing : group->timings) {
      ++timings;
      beaten += timing.seconds < timing.boundSeconds;
      closest = std::max(closest, timing.boundSeconds / timing.seconds);
    }
  }
  llvm::outs() << llvm::formatv("  {0} timings: {1} beat their bound (closest: {2:p1})\n", timings,
                                beaten, closest);
  return beaten == 0;
}

/// A configuration that ran under Triton may not fit where Ridge pipelines a load that Triton does
/// not. Returns whether the compiled kernel bears out every such verdict.
static bool printRejections(const Groups &groups, const DeviceDescription &device) {
  int rejected = 0, mistaken = 0;
  double leastRegret = HUGE_VAL;
  for (const Group *group : groups) {
    for (const Timing &timing : group->timings) {
      if (!timing.demand.shortfall)
        continue;
      ++rejected;
      leastRegret = std::min(leastRegret, timing.seconds / group->getBestSeconds());
      if (timing.compiledSharedBytes > device.sm.maxSharedBytesPerProgram)
        continue;
      ++mistaken;
      llvm::outs() << llvm::formatv("  {0} fits on {1}, yet is said to be invalid: {2}\n",
                                    timing.config.str(), group->sizes.str(),
                                    timing.demand.shortfall->str());
    }
  }
  if (rejected > 0)
    llvm::outs() << llvm::formatv(
        "  {0} are invalid, and {1} of those exceed the shared memory once "
        "compiled; none took under {2:f2} times the best time\n",
        rejected, rejected - mistaken, leastRegret);
  return mistaken == 0;
}

static void printCosts(const DeviceDescription &device) {
  llvm::outs() << llvm::format("  launch_seconds = %.3g\n", device.launchSeconds);
  for (const GpuCosts::Constant &constant : GpuCosts::getConstants())
    llvm::outs() << "  " << constant.key
                 << llvm::format(" = %.3g\n", device.costs.*constant.member);
}

static bool reportCard(DeviceDescription device, llvm::ArrayRef<Group> all, bool fits) {
  auto pick = [&](llvm::function_ref<bool(const Group &)> wanted) {
    return select(all,
                  [&](const Group &group) { return group.card == device.name && wanted(group); });
  };
  Groups groups = pick([](const Group &) { return true; });
  if (groups.empty())
    return true;
  llvm::outs() << "\n" << device.name << "\n";
  if (fits) {
    fitCosts(device,
             pick([](const Group &group) { return group.isForFitting && group.type != "tf32"; }));
    printCosts(device);
  }

  llvm::outs() << llvm::formatv("  {0,-26}{1,7}{2,16}{3,16}{4,16}{5,9}\n", "", "shapes",
                                "first pick", "best of five", "best of ten", "error");
  // Ranked as `ridge tune` ranks, whichever way the caches were when the times were taken.
  for (bool isSweep : {false, true})
    for (bool isForFitting : {false, true})
      printRegret(llvm::formatv("{0}, {1}", isSweep ? "sweeps" : "fp16 and bf16",
                                isForFitting ? "fitted" : "held out")
                      .str(),
                  pick([&](const Group &group) {
                    return group.type != "tf32" && group.isSweep == isSweep &&
                           group.isForFitting == isForFitting;
                  }),
                  device, CacheState::Warm);
  printRegret("tf32, held out", pick([](const Group &group) { return group.type == "tf32"; }),
              device, CacheState::Warm);
  bool boundsHold = printBounds(groups);
  return printRejections(groups, device) && boundsHold;
}

/// Times all that `ridge tune` does for a described card, from the kernel's source on.
static void printRankingTime(const std::string &kernelPath, int size) {
  static constexpr std::array kBlocks = {16, 32, 64, 128, 256};
  std::vector<search::Config> configs;
  for (int m : kBlocks)
    for (int n : kBlocks)
      for (int k : kBlocks)
        for (int warps = 2; warps <= 32; warps *= 2)
          for (int stages = 1; stages <= 8; ++stages)
            configs.push_back(search::Config::parse(
                llvm::formatv("BLOCK_M={0},BLOCK_N={1},BLOCK_K={2},GROUP_M=8,num_warps={3},"
                              "num_stages={4}",
                              m, n, k, warps, stages)
                    .str()));
  std::string sizes = llvm::formatv("M={0},N={0},K={0},dtype=fp16", size);

  std::clock_t cpuStart = std::clock();
  search::Elapsed elapsed;
  auto problem = search::Problem::load(kernelPath, "", "", search::Config::parse(sizes), true);
  search::Tuning tuning =
      search::tune(problem.makeJob(configs), nullptr, *findCard("a100-sxm-80gb"), {});
  llvm::outs() << llvm::formatv(
      "Ranked {0} configurations for {1}^3 in {2:f2} s ({3:f2} s of CPU on {4} threads)\n",
      tuning.outcomes.size(), size, elapsed.seconds(),
      1.0 * (std::clock() - cpuStart) / CLOCKS_PER_SEC, numThreads());
}

int main(int argc, char **argv) {
  std::string timingsPath, kernelPath = "kernels/matmul.py";
  bool fits = false;
  CLI::App app("Measures how fast the cost model ranks, and how well against published timings.");
  app.add_option("timings", timingsPath, "A CSV file of timings; without it, only the speed");
  app.add_option("--kernel", kernelPath, "The GEMM, with its workload beside it");
  app.add_flag("--fit", fits, "Fit each card's costs on half of the shapes first, and print them");
  CLI11_PARSE(app, argc, argv);

  try {
    for (int size : {4096, 40960})
      printRankingTime(kernelPath, size);
    if (timingsPath.empty())
      return 0;
    std::vector<Group> groups = readTimings(timingsPath);
    modelTimings(groups, kernelPath);
    llvm::outs() << "\nTime kept over best time, as geometric mean / worst shape, and the median "
                    "error of the estimates.\nThe times are those of Triton's code, not Ridge's.\n";
    bool isSound = true;
    for (const char *card : {"a100-sxm-80gb", "h100-sxm"})
      isSound &= reportCard(*findCard(card), groups, fits);
    return isSound ? 0 : 1;
  } catch (const Error &error) {
    llvm::errs() << error.what() << "\n";
    return 1;
  }
}
