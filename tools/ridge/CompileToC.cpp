#include "tools/ridge/CompileToC.h"

#include "autotune/report/rendering/Json.h"
#include "autotune/report/rendering/StoreReport.h"
#include "autotune/report/rendering/TuningJson.h"
#include "tools/aot/CText.h"
#include "tools/aot/LauncherText.h"
#include "tools/aot/WorkloadPlan.h"

namespace ridge::cli {

using aot::Choice;
using tuner::Config;
using tuner::Problem;
using tuner::Record;
using tuner::Store;

static KernelRequest withSizes(KernelRequest kernel, const Config &sizes) {
  kernel.sizes.update(sizes);
  return kernel;
}

/// The winners for the kernel on this kind of target, fastest first.
static std::vector<Record> readWinners(const Problem &problem, Target target) {
  std::vector<Record> records, winners;
  try {
    if (std::error_code ignored; std::filesystem::exists(Store::getDefaultPath(), ignored))
      records = Store().read();
  } catch (const Error &error) {
    llvm::errs() << "ridge: warning: " << error.what() << "\n";
  }
  std::string fingerprint = problem.kernel()->fingerprint();
  bool hasNamesake = false;
  for (const report::StoredTuning &tuning : report::groupByTuning(records)) {
    llvm::StringRef device = tuning.best->device;
    if (target.isCuda() ? !device.starts_with("cuda") : device != target.str())
      continue;
    hasNamesake |= tuning.best->kernel == problem.kernel()->name();
    if (tuning.best->fingerprint == fingerprint)
      winners.push_back(*tuning.best);
  }
  if (hasNamesake && winners.empty())
    llvm::errs() << "ridge: note: the stored winners for '" << problem.kernel()->name()
                 << "' are not known to be for this source; tune it, or give --device\n";
  llvm::sort(winners,
             [](const Record &a, const Record &b) { return a.timing.median < b.timing.median; });
  return winners;
}

/// Nothing if the record is for another workload, or no longer suits the kernel or the target.
static std::optional<Choice> adopt(const Record &winner, const CompileRequest &request) {
  try {
    Config sizes = Config::parse(winner.problem), config = Config::parse(winner.config);
    Problem problem = withSizes(request.kernel, sizes).loadProblem(request.target.isCuda());
    if (sizes.names() != problem.sizes().names() || !problem.findUnknownKnob(config).empty())
      return std::nullopt;
    tuner::Candidate candidate = problem.bind(config);
    if (!candidate.defect.empty())
      return std::nullopt;
    candidate.call.options.target = request.target;
    aot::compileLaunchable(*problem.kernel(), candidate.call.signature, candidate.call.options);
    return Choice{std::move(problem), config, "measured on " + winner.device};
  } catch (const Error &) {
    return std::nullopt;
  }
}

/// The stored winner of each problem that differs from `base` only in sizes outside `pinned`.
static std::vector<Choice> findStored(const Choice &base, const Config &pinned,
                                      const CompileRequest &request) {
  std::map<std::string, Choice> byProblem;
  for (const Record &winner : readWinners(base.problem, request.target)) {
    std::optional<Choice> choice =
        byProblem.contains(winner.problem) ? std::nullopt : adopt(winner, request);
    auto isAsInBase = [&](const std::string &name) {
      return *choice->problem.sizes().find(name) == *base.problem.sizes().find(name);
    };
    if (choice && llvm::all_of(pinned.names(), isAsInBase) && aot::differsOnlyInSize(base, *choice))
      byProblem.emplace(winner.problem, std::move(*choice));
  }
  std::vector<Choice> choices;
  for (auto &[problem, choice] : byProblem)
    choices.push_back(std::move(choice));
  return choices;
}

static void tune(Choice &choice, const KernelRequest &kernel, const std::string &device,
                 Target target) {
  if (tuner::describe(device).target.isCuda() != target.isCuda())
    throw UsageError("--device " + device + " cannot run code for --target " + target.str());
  tuner::Tuning tuning = tuneKernel(kernel, device);
  showWarnings(tuning);
  if (!tuning.best)
    throw tuning.describeFailure();
  choice.config = tuning.outcomes[*tuning.best].config;
  choice.origin = (tuning.isMeasured ? "measured on " : "predicted for ") + tuning.device;
}

/// For each problem: the knobs given, or else the device's best, the store's or the default.
static std::vector<Choice> chooseConfigs(const CompileRequest &request) {
  bool isGpu = request.target.isCuda(), takesAllStored = request.variants.empty();
  Config known = request.kernel.loadProblem(isGpu).sizes();
  std::vector<Choice> choices;
  for (const Config &variant : takesAllStored ? std::vector<Config>(1) : request.variants) {
    Config sizes, knobs = request.config;
    for (const auto &[name, value] : variant)
      (known.find(name) ? sizes : knobs).set(name, value);
    KernelRequest kernel = withSizes(request.kernel, sizes);
    Problem problem = kernel.loadProblem(isGpu);
    Config config = problem.getDefaultConfig(knobs);
    Choice choice{std::move(problem), config, knobs.empty() ? "the workload's default" : "given"};

    std::vector<Choice> stored;
    if (knobs.empty() && !request.device.empty())
      tune(choice, kernel, request.device, request.target);
    else if (knobs.empty())
      stored = findStored(choice, takesAllStored ? kernel.sizes : known, request);
    if (stored.empty())
      choices.push_back(std::move(choice));
    std::ranges::move(stored, std::back_inserter(choices));
  }
  return choices;
}

static aot::Launcher plan(const CompileRequest &request) {
  if (request.signature)
    return aot::planForSignature(
        tuner::loadKernel(request.kernel.file, request.kernel.kernelName),
        {.signature = *request.signature,
         .options = request.config.applyTo(
             {.target = request.target, .disabled = request.kernel.disabled})},
        request.grid);
  std::vector<Choice> choices = chooseConfigs(request);
  aot::Launcher launcher = aot::planForWorkload(choices);
  for (const Choice &choice : choices)
    llvm::errs() << choice.problem.sizes().str() << ": " << choice.config.str() << " ("
                 << choice.origin << ")\n";
  return launcher;
}

static std::string toJson(const aot::Launcher &launcher, const std::string &prefix,
                          const aot::LauncherText &text) {
  return report::writeJsonDocument([&](llvm::json::OStream &json) {
    json.attribute("entry", prefix + "_launch");
    json.attribute("target", launcher.codes.front().target.str());
    const aot::Variant &first = launcher.variants.front();
    writeLaunchJson(json, launcher.codes[first.code], first.signature);
    json.attributeArray("variants", [&] {
      for (const aot::Variant &variant : launcher.variants)
        json.object([&] {
          report::writeConfig(json, "problem", variant.problem);
          report::writeConfig(json, "config", variant.config);
          writeLaunchJson(json, launcher.codes[variant.code], variant.signature);
        });
    });
    json.attribute("header", text.header);
    json.attribute("code", text.source);
  });
}

/// The path of both files, but for their extensions.
static std::string getStem(const std::string &output, const std::string &prefix) {
  std::filesystem::path path = output;
  if (std::error_code ignored; std::filesystem::is_directory(path, ignored) || !path.has_filename())
    return path / prefix;
  return path.extension() == ".c" || path.extension() == ".h" ? path.replace_extension() : path;
}

void compileToC(const CompileRequest &request) {
  if (request.remarks || request.resources)
    throw UsageError("--remarks and --resources are about one variant, so not for --emit c");
  if (request.target.kind == Target::Kind::Reference)
    throw UsageError("--emit c needs a CPU or a GPU as its target");
  if (request.embedsCubins && !request.target.isCuda())
    throw UsageError("--cubins needs a GPU as its target");
  aot::Launcher launcher = plan(request);
  std::string prefix = request.name.empty() ? launcher.kernel->name() : request.name;
  if (!aot::isIdentifier(prefix))
    throw UsageError("C cannot spell '" + prefix + "'; name the functions with --name");
  launcher.compile(request.target, request.kernel.disabled, request.embedsCubins);
  aot::LauncherText text = aot::writeLauncher(launcher, prefix);

  if (!request.output.empty() && request.output != "-") {
    save(getStem(request.output, prefix) + ".h", text.header, request.kernel.getFiles());
    save(getStem(request.output, prefix) + ".c", text.source, request.kernel.getFiles());
  } else if (!request.json) {
    print(text.source);
  }
  if (request.json)
    print(toJson(launcher, prefix, text));
}

void addLauncherFlags(Command &command, CompileRequest &request) {
  Flag signature = command.getFlag("--signature");
  command
      .addParsed("--variant", "NAME=VALUE,...",
                 "For C: a problem to specialise for, and perhaps its knobs",
                 [&](const std::string &text) { request.variants.push_back(Config::parse(text)); })
      .repeatable()
      .excludes(signature);
  command
      .addText("--device", "DEVICE", "For C: tune or predict there (default: use stored results)",
               request.device)
      .excludes(signature)
      .excludes(command.getFlag("--config"));
  command
      .addParsed("--grid", "X,Y,Z", "For C: formulas of the parameters (default: the caller's)",
                 [&](const std::string &text) {
                   tuner::Formula grid = tuner::Formula::parse(text, {"--grid"});
                   constexpr auto kTuple = tuner::Formula::Kind::Tuple;
                   request.grid = grid.kind == kTuple
                                      ? grid
                                      : tuner::Formula{kTuple, grid.location, "", {}, {grid}};
                 })
      .needs(signature);
  command.addText("--name", "NAME", "For C: how its functions start (default: as the kernel)",
                  request.name);
  command.addSwitch("--cubins", "For C: embed machine code from ptxas, in place of PTX",
                    request.embedsCubins);
}

} // namespace ridge::cli
