// How fast the cost model ranks configurations, and how well against a table of timings.

#include "autotune/device/Catalogue.h"
#include "autotune/search/Shortlist.h"
#include "autotune/search/Tuner.h"
#include "bench/ranking/Fit.h"
#include "bench/ranking/Tables.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/Support/Path.h"

#include <CLI/CLI.hpp>

using namespace ridge;
using namespace ridge::autotune;
using namespace ridge::bench;

static Groups select(const Groups &groups, llvm::function_ref<bool(const Group &)> wanted) {
  Groups result;
  llvm::copy_if(groups, std::back_inserter(result),
                [&](const Group *group) { return wanted(*group); });
  return result;
}

static void printWinners(const Groups &groups) {
  static constexpr ptrdiff_t kKept = 10;
  double found = llvm::count_if(groups, [](const Group *group) {
    std::vector<double> estimates = group->estimate();
    double own = estimates[*group->winner];
    return llvm::count_if(estimates, [&](double other) { return other <= own; }) <= kKept;
  });
  llvm::outs() << llvm::formatv("    the winner is among the first ten for {0:p0}\n",
                                found / groups.size());
}

static void printRegrets(const Groups &groups) {
  static constexpr std::array<size_t, 3> kKept = {1, 5, 10};
  std::array<double, kKept.size()> logSum = {}, worst = {};
  std::vector<double> errors;
  for (const Group *group : groups) {
    std::vector<double> estimates = group->estimate();
    std::vector<std::string> tiles;
    for (const Timing &timing : group->timings) {
      tuner::Config config = timing.config;
      for (llvm::StringRef option : {tuner::kNumWarps, tuner::kNumStages})
        config.set(option, {});
      tiles.push_back(config.str());
    }
    std::vector<tuner::Rival> rivals;
    for (auto [estimate, name] : llvm::zip_equal(estimates, tiles))
      rivals.push_back({estimate, name});
    for (auto [index, kept] : llvm::enumerate(kKept)) {
      double regret = HUGE_VAL;
      for (size_t chosen : tuner::chooseDifferent(rivals, kept))
        regret = std::min(regret, group->timings[chosen].seconds);
      regret /= group->getBestSeconds();
      logSum[index] += std::log(regret);
      worst[index] = std::max(worst[index], regret);
    }
    for (auto [estimate, timing] : llvm::zip(estimates, group->timings))
      errors.push_back(std::abs(estimate / timing.seconds - 1));
  }
  for (auto [sum, most] : llvm::zip(logSum, worst))
    llvm::outs() << llvm::formatv("{0,9:f3} / {1:f2}", std::exp(sum / groups.size()), most);
  llvm::sort(errors);
  llvm::outs() << llvm::formatv("{0,9:p0}\n", errors[errors.size() / 2]);
}

static void printScores(const llvm::Twine &label, const Groups &groups) {
  if (groups.empty())
    return;
  llvm::outs() << llvm::formatv("  {0,-30}{1,7}", label.str(), groups.size());
  (groups.front()->winner ? printWinners : printRegrets)(groups);
}

/// Returns whether every bound held.
static bool printBounds(const Groups &groups) {
  int timings = 0, beaten = 0, losers = 0;
  double closest = 0;
  for (const Group *group : groups) {
    double best = group->getBestSeconds();
    for (const Timing &timing : group->timings) {
      if (timing.getShortfall())
        continue;
      ++timings;
      beaten += timing.seconds < timing.boundSeconds;
      losers += timing.boundSeconds > best;
      closest = std::max(closest, timing.boundSeconds / timing.seconds);
    }
  }
  llvm::outs() << llvm::formatv(
      "    {0} timings: {1:p0} are proven to lose, and {2} beat their bound (closest: {3:p1})\n",
      timings, 1.0 * losers / std::max(timings, 1), beaten, closest);
  return beaten == 0;
}

/// A configuration that ran under Triton may not fit as Ridge plans it. Returns whether the
/// compiled kernel bears out every such verdict on Ridge's own code.
static bool printRejections(const Groups &groups) {
  int rejected = 0, mistaken = 0;
  double leastRegret = HUGE_VAL;
  for (const Group *group : groups) {
    for (const Timing &timing : group->timings) {
      if (!timing.getShortfall())
        continue;
      ++rejected;
      leastRegret = std::min(leastRegret, timing.seconds / group->getBestSeconds());
      if (!group->setup->isOwn ||
          timing.compiledSharedBytes > group->setup->device.sm.maxSharedBytesPerProgram)
        continue;
      ++mistaken;
      llvm::outs() << llvm::formatv("    {0} fits on {1}, yet is said to be invalid: {2}\n",
                                    timing.config.str(), group->launches.front().str(),
                                    timing.getShortfall()->str());
    }
  }
  if (rejected > 0)
    llvm::outs() << llvm::formatv(
        "    {0} are invalid; none of them took under {1:f2} times the best time\n", rejected,
        leastRegret);
  return mistaken == 0;
}

/// Fits the constants of each built-in card that has its own, and prints them.
static void fit(Tables &tables, const Groups &all) {
  std::map<llvm::StringRef, std::vector<Setup *>> families;
  for (Setup &setup : llvm::make_second_range(tables.setups))
    families[setup.getFamily()].push_back(&setup);
  for (const auto &[family, setups] : families) {
    Groups groups = select(all, [&](const Group &group) {
      return group.isForFitting && group.setup->getFamily() == family;
    });
    if (groups.empty())
      throw Error("there are too few problems to fit " + family.str() + " on half of them");
    fitCosts(setups, groups);
    llvm::outs() << "\n# " << family << "\n";
    for (const Setup *setup : setups)
      llvm::outs() << llvm::format("# launch_seconds = %.3g on ", setup->device.launchSeconds)
                   << setup->device.name << "\n";
    llvm::outs() << "[costs]\n";
    for (const GpuCosts::Constant &constant : GpuCosts::getConstants())
      llvm::outs() << constant.key
                   << llvm::format(" = %.3g\n", setups.front()->device.costs.*constant.member);
  }
}

/// Each peer's best time over Ridge's.
static void printSpeeds(const Groups &groups) {
  llvm::outs() << "\nRidge's best time, and its speed beside each peer's best.\n";
  for (const Group *group : groups) {
    std::string name =
        llvm::sys::path::stem(group->kernel).str() + " " + group->launches.front().str();
    llvm::outs() << llvm::formatv("  {0,-66}{1,10:f1} us", name, group->getBestSeconds() * 1e6);
    for (const auto &[peer, seconds] : group->peerSeconds)
      llvm::outs() << llvm::formatv("  {0:f2}x {1}", seconds / group->getBestSeconds(), peer);
    llvm::outs() << "\n";
  }
}

/// Returns whether the model was sound.
static bool report(const Setup &setup, const Groups &groups, bool isRehearsal) {
  llvm::outs() << "\n"
               << setup.device.name << ": "
               << (!setup.isOwn  ? "published times of Triton's code"
                   : isRehearsal ? "A REHEARSAL: no figure below is a measurement"
                                 : "Ridge's own code, measured")
               << llvm::formatv("\n  {0,-30}{1,7}{2,16}{3,16}{4,16}{5,9}\n", "", "shapes",
                                "first pick", "best of five", "best of ten", "error");
  std::map<llvm::StringRef, Groups> bySet, byKernel;
  for (const Group *group : groups) {
    bySet[group->set].push_back(group);
    if (setup.isOwn)
      byKernel[llvm::sys::path::stem(group->kernel)].push_back(group);
  }
  for (const auto &[kernel, some] : byKernel)
    printScores(kernel, some);
  bool isSound = true;
  for (const auto &[set, some] : bySet) {
    for (bool isForFitting : {false, true})
      printScores(set + (isForFitting ? ", fitted" : ", held out"),
                  select(some, [&](const Group &one) { return one.isForFitting == isForFitting; }));
    if (some.front()->winner)
      continue;
    isSound &= isRehearsal || printBounds(some);
    isSound &= printRejections(some);
  }
  if (setup.isOwn && !isRehearsal)
    printSpeeds(groups);
  return isSound;
}

/// Times all that `ridge tune` does for a described card, from the kernel's source on.
static void printRankingTime(int size) {
  static constexpr std::array kBlocks = {16, 32, 64, 128, 256};
  std::vector<tuner::Config> configs;
  for (int m : kBlocks)
    for (int n : kBlocks)
      for (int k : kBlocks)
        for (int warps = 2; warps <= 32; warps *= 2)
          for (int stages = 1; stages <= 8; ++stages)
            configs.push_back(tuner::Config::parse(
                llvm::formatv("BLOCK_M={0},BLOCK_N={1},BLOCK_K={2},GROUP_M=8,num_warps={3},"
                              "num_stages={4}",
                              m, n, k, warps, stages)
                    .str()));
  std::string sizes = llvm::formatv("M={0},N={0},K={0},dtype=fp16", size);

  std::clock_t cpuStart = std::clock();
  tuner::Elapsed elapsed;
  auto problem =
      tuner::Problem::load("kernels/matmul.py", "", "", tuner::Config::parse(sizes), true);
  tuner::Tuning tuning = tuner::tune(problem.makeJob(configs), nullptr, *findCard("a100-sxm-80gb"),
                                     {.assemblesShortlist = false});
  llvm::outs() << llvm::formatv(
      "Ranked {0} configurations for {1}^3 in {2:f2} s ({3:f2} s of CPU on {4} threads)\n",
      tuning.outcomes.size(), size, elapsed.seconds(),
      1.0 * (std::clock() - cpuStart) / CLOCKS_PER_SEC, numThreads());
}

int main(int argc, char **argv) {
  std::vector<std::string> paths;
  Tables tables;
  bool fits = false, allowsRehearsal = false;
  CLI::App app("Measures how fast the cost model ranks, or how well against tables of timings.");
  app.add_option("timings", paths, "CSV files of timings; without any, the speed");
  app.add_option("--device", tables.ownDevice,
                 "The card or device file for a table of scripts/gpu-check; by default the TOML "
                 "file beside the table");
  app.add_option("--problems", tables.maxProblems,
                 "Read at most so many problems of each published set on each card")
      ->check(CLI::PositiveNumber);
  app.add_flag("--fit", fits, "Fit the costs on half of the shapes first, and print them");
  app.add_flag("--rehearsal", allowsRehearsal, "Read a rehearsal's table, only to try the reader");
  CLI11_PARSE(app, argc, argv);

  try {
    if (paths.empty()) {
      for (int size : {4096, 40960})
        printRankingTime(size);
      return 0;
    }
    for (const std::string &path : paths) {
      tables.read(path);
      if (tables.isRehearsal && (!allowsRehearsal || fits))
        throw Error(path + " has rows from a rehearsal, which are no measurements");
    }
    modelTimings(tables.groups);
    auto pointers = llvm::make_pointer_range(tables.groups);
    Groups all(pointers.begin(), pointers.end());
    if (fits)
      fit(tables, all);
    llvm::outs() << "\nTime kept over best time, as geometric mean / worst shape, and the median "
                    "error of the estimates.\n";
    bool isSound = true;
    for (const Setup &setup : llvm::make_second_range(tables.setups))
      isSound &= report(setup, select(all, [&](const Group &one) { return one.setup == &setup; }),
                        tables.isRehearsal);
    return isSound ? 0 : 1;
  } catch (const Error &error) {
    llvm::errs() << error.what() << "\n";
    return 1;
  }
}
