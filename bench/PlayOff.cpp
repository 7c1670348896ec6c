// Times configurations of one problem in turns, on the same buffers, for `tuning.py`. It judges the
// tuner, and so uses none of its shortcuts: nobody sits out, and every sample is printed.

#include "autotune/search/Ranking.h"
#include "autotune/workloads/Problem.h"
#include "lib/compiler/Compiler.h"
#include "lib/compiler/Devices.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <random>

using namespace ridge;

/// A turn repeats a short launch for about this long.
static constexpr double kTurnSeconds = 0.001;

namespace {

/// The configurations that give one code and launch.
struct Player {
  std::unique_ptr<Executable> executable;
  Launch launch;
  llvm::json::Array configs, seconds;

  /// The first launch only leaves the caches as this code does, and is not counted.
  void takeTurn() {
    executable->launch(launch);
    double total = 0, count = 0;
    for (; total < kTurnSeconds; ++count)
      total += executable->time(launch);
    seconds.push_back(total / count);
  }
};

} // namespace

static void playOff(const std::string &file, llvm::StringRef sizes, llvm::StringRef deviceName,
                    unsigned rounds, llvm::ArrayRef<char *> configs) {
  std::unique_ptr<Device> device = openDevice(deviceName);
  auto problem =
      tuner::Problem::load(file, "", "", tuner::Config::parse(sizes), device->target().isCuda());
  problem.allocate(*device);
  tuner::Job job = problem.makeJob(llvm::map_to_vector(configs, tuner::Config::parse));

  std::map<std::string, Player> players;
  std::vector<Player *> order;
  for (auto [candidate, name] : llvm::zip_equal(job.candidates, configs)) {
    tuner::Call &call = candidate.call;
    call.options.target = device->target();
    CompiledKernel kernel = compileCached(*job.kernel, call.signature, call.options);
    Player &player = players[kernel.code + tuner::describeLaunch(call)];
    if (player.configs.empty()) {
      player.executable = device->load(kernel);
      player.launch = call.toLaunch();
      order.push_back(&player);
    }
    player.configs.push_back(name);
  }

  std::mt19937 random(std::random_device{}());
  for (unsigned round = 0; round < rounds; ++round) {
    std::ranges::shuffle(order, random);
    llvm::for_each(order, std::mem_fn(&Player::takeTurn));
  }
  llvm::json::Array report;
  for (Player *player : order)
    report.push_back(llvm::json::Object{{"configs", std::move(player->configs)},
                                        {"seconds", std::move(player->seconds)}});
  llvm::outs() << llvm::json::Value(std::move(report)) << "\n";
}

int main(int argc, char **argv) {
  llvm::ArrayRef<char *> words(argv, argc);
  unsigned rounds = 0;
  if (argc < 6 || !llvm::to_integer(words[4], rounds)) {
    llvm::errs() << "usage: ridge-play-off FILE SIZES DEVICE ROUNDS CONFIG...\n";
    return 2;
  }
  try {
    playOff(words[1], words[2], words[3], rounds, words.drop_front(5));
  } catch (const Error &error) {
    llvm::errs() << error.what() << "\n";
    return 1;
  }
}
