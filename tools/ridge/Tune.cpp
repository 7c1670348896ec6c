#include "tools/ridge/Commands.h"

#include "autotune/report/Units.h"
#include "autotune/report/analysis/TuningChart.h"
#include "autotune/report/rendering/ChartText.h"
#include "autotune/report/rendering/HtmlReport.h"
#include "autotune/report/rendering/TritonConfigs.h"
#include "autotune/report/rendering/TuningJson.h"
#include "autotune/report/rendering/TuningText.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <fstream>
#include <unistd.h>

namespace ridge::cli {

using tuner::Config;
using tuner::Problem;
using tuner::Tuning;

namespace {

/// `tune` and `run` each have flags for a part of this.
struct TuneRequest {
  KernelRequest kernel;
  std::string device;
  tuner::Config config;
  std::string configsFile;
  tuner::TuningOptions options;
  bool explain = false;
  std::string html;
  std::string tritonConfigs;
  bool json = false;

  /// The files that may be read.
  std::vector<std::string> getInputs() const {
    std::vector<std::string> inputs = kernel.getFiles();
    llvm::append_values(inputs, configsFile, device);
    return inputs;
  }
};

} // namespace

/// `run` has only one configuration and none to cross-check it with, so the reference interpreter
/// gets more time.
static constexpr double kRunCheckSeconds = 1;

Tuning tuneKernel(const KernelRequest &request, const std::string &deviceName,
                  tuner::TuningOptions options, tuner::ConfigChooser chooseConfigs) {
  Progress progress;
  options.progress = [&](const std::string &message) { progress.show(message); };
  return tuner::tuneProblem(
      {.files = tuner::ProblemFiles::read(request.file, request.kernelName, request.workload),
       .sizes = request.sizes,
       .device = chooseDevice(deviceName),
       .disabled = request.disabled,
       .chooseConfigs = std::move(chooseConfigs)},
      options);
}

void showWarnings(const Tuning &tuning) {
  for (const std::string &warning : tuning.warnings)
    llvm::errs() << "ridge: warning: " << warning << "\n";
}

static std::vector<Config> readConfigs(const std::string &path, const Problem &problem) {
  std::vector<Config> configs = tuner::readConfigsFile(path);
  for (auto [index, config] : llvm::enumerate(configs)) {
    if (std::string mistake = problem.findUnknownKnob(config); !mistake.empty())
      throw Error({path}, llvm::formatv("in configuration {0}, {1}", index + 1, mistake).str());
    config = problem.complete(config);
  }
  return configs;
}

/// Whether the command would read the same inputs again, which it cannot from a pipe.
static bool isRepeatable(const TuneRequest &request) {
  return llvm::none_of(request.getInputs(), [](const std::string &path) {
    std::error_code ignored;
    return std::filesystem::is_other(path, ignored);
  });
}

/// Runs this command again in place of this process, since CUDA stays unusable in one that has seen
/// a fault. Returns if that fails.
static void restart() {
  std::vector<std::string> words;
  std::ifstream commandLine("/proc/self/cmdline");
  for (std::string word; std::getline(commandLine, word, '\0');)
    words.push_back(word);
  auto arguments = llvm::map_to_vector(words, [](std::string &word) { return word.data(); });
  arguments.push_back(nullptr);
  llvm::errs() << "ridge: warning: a configuration faulted on the GPU; going on without it\n";
  if (!words.empty())
    execv("/proc/self/exe", arguments.data());
}

static void runTune(const TuneRequest &request) {
  tuner::ConfigChooser chooseConfigs;
  if (!request.configsFile.empty())
    chooseConfigs = std::bind_front(readConfigs, request.configsFile);
  Tuning tuning = tuneKernel(request.kernel, request.device, request.options, chooseConfigs);
  bool hasTime = tuning.elapsedSeconds < request.options.seconds.value_or(HUGE_VAL);
  if (tuning.canResume && (hasTime || !tuning.best) && isRepeatable(request))
    restart();
  showWarnings(tuning);
  if (request.json)
    print(report::toJson(tuning));
  else if (tuning.best || request.explain)
    print(report::formatTuning(tuning, request.explain ? report::Detail::EveryConfiguration
                                                       : report::Detail::Shortlist));
  if (!tuning.best)
    throw tuning.describeFailure();
  autotune::DeviceDescription device = tuner::describe(chooseDevice(request.device));
  if (!request.json)
    print(report::formatVerdict({"", device, {report::describeWinner(tuning, device)}}));

  std::vector<std::string> inputs = request.getInputs();
  if (!request.tritonConfigs.empty())
    save(request.tritonConfigs, report::writeTritonConfigs(tuning), inputs);
  if (!request.html.empty())
    save(request.html, report::writeHtml(tuning, device), inputs);
}

static void runRun(const TuneRequest &request) {
  Tuning run = tuneKernel(request.kernel, request.device,
                          {.useStore = false, .checkSeconds = kRunCheckSeconds},
                          [&](const Problem &problem) {
                            return std::vector{problem.getDefaultConfig(request.config)};
                          });
  showWarnings(run);
  if (request.json)
    print(report::toRunJson(run));
  else if (run.best)
    print(report::formatRun(run));
  if (!run.best)
    throw run.describeFailure();
}

static void addTuneFlags(Command &command, TuneRequest &request) {
  tuner::TuningOptions &options = request.options;
  addKernelFlags(command, request.kernel);
  addDeviceFlag(command, request.device);
  Flag budget = command.addParsed(
      "--budget", "N", "Keep at most N configurations (default: 6 to 10)",
      [&](const std::string &text) {
        if (!llvm::to_integer(text, options.budget.emplace(), 10) || *options.budget == 0)
          throw Error("expected a positive integer, but found '" + text + "'");
      });
  Flag seconds = command.addParsed(
      "--seconds", "S", "Go on down the ranking for about S seconds", [&](const std::string &text) {
        options.seconds = report::parseQuantity(text);
        if (options.seconds.value_or(0) == 0)
          throw Error("expected a positive number, but found '" + text + "'");
      });
  command.addSwitch("--exhaustive", "Prune nothing", options.exhaustive)
      .excludes(budget)
      .excludes(seconds);
  command.addText("--configs", "FILE", "A JSON list that replaces the space", request.configsFile);
  command.addParsed("--caches", "STATE", "cold or warm (default: cold on a GPU, warm on a CPU)",
                    [&](const std::string &text) {
                      if (text != "cold" && text != "warm")
                        throw Error("expected 'cold' or 'warm', but found '" + text + "'");
                      options.caches =
                          text == "cold" ? autotune::CacheState::Cold : autotune::CacheState::Warm;
                    });
  command.addSwitch("--no-cache", "Ignore stored timings and compiled kernels", options.useCache,
                    false);
  command.addSwitch("--explain", "List every configuration, with its reason", request.explain);
  addHtmlFlag(command, request.html);
  command.addText("--triton-configs", "FILE", "Write the shortlist for Triton",
                  request.tritonConfigs);
  addJsonFlag(command, request.json);
  command.setExamples(R"(
  ridge tune kernels/matmul.py --set M=2048,N=2048,K=512
  ridge tune kernels/matmul.py --set dtype=fp16 --device h100-sxm --budget 5 --explain)");
}

static void addRunFlags(Command &command, TuneRequest &request) {
  addKernelFlags(command, request.kernel);
  addDeviceFlag(command, request.device);
  addAssignments(command, "--config", "Set knobs", request.config);
  addJsonFlag(command, request.json);
  command.setExamples(R"(
  ridge run kernels/softmax.py --set cols=1000 --config ROWS=4,BLOCK=1024
  ridge run kernels/matmul.py --set M=256,N=256,K=256,dtype=fp16 --device emu:sm_80)");
}

void addTuningCommands(Command &program) {
  program.addCommand("tune", "Find a kernel's fastest configuration", addTuneFlags, runTune);
  program.addCommand("run", "Run, check and time one configuration", addRunFlags, runRun);
}

} // namespace ridge::cli
