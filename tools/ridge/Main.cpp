// The `ridge` program's flags and help. docs/command-line.md is the reference.

#include "tools/ridge/Commands.h"

#include "autotune/report/Units.h"
#include "tools/ridge/Version.h"

#include <CLI/CLI.hpp>

using namespace ridge;
using namespace ridge::cli;

static constexpr int kFailure = 1;
static constexpr int kWrongUsage = 2;

/// Adds a flag whose every use goes to `read`; what that throws counts as wrong usage.
static CLI::Option *addParsed(CLI::App &command, const std::string &name, const std::string &value,
                              const std::string &help,
                              std::function<void(const std::string &)> read) {
  CLI::callback_t readAll = [name, read = std::move(read)](const CLI::results_t &texts) {
    try {
      llvm::for_each(texts, read);
    } catch (const Error &error) {
      throw CLI::ValidationError(name, error.what());
    }
    return true;
  };
  return command.add_option(name, std::move(readAll), help)->type_name(value);
}

static CLI::Option *addAssignments(CLI::App &command, const std::string &name,
                                   const std::string &help, search::Config &config) {
  auto read = [&](const std::string &text) { config.update(search::Config::parse(text)); };
  return addParsed(command, name, "NAME=VALUE,...", help, read)->take_all();
}

static void addProblemFlags(CLI::App &command, KernelRequest &request) {
  command.add_option("--kernel-name", request.kernelName, "The kernel, if the file has several")
      ->type_name("NAME");
  command.add_option("--workload", request.workload, "The workload (default: FILE's .toml)")
      ->type_name("FILE");
  addAssignments(command, "--set", "Change the workload's problem", request.sizes);
  addParsed(command, "--disable", "NAME,...", "Leave optimisations out",
            [&](const std::string &names) {
              for (llvm::StringRef name : splitAtCommas(names))
                request.disabled.insert(name.str());
            })
      ->take_all();
}

static void addKernelFlags(CLI::App &command, KernelRequest &request) {
  command.add_option("FILE", request.file, "A Python file with the kernel")
      ->required()
      ->type_name("");
  addProblemFlags(command, request);
}

static void addHtmlFlag(CLI::App &command, std::string &path) {
  command.add_option("--html", path, "Also write an interactive report")->type_name("FILE");
}

static void addJsonFlag(CLI::App &command, bool &json) {
  command.add_flag("--json", json, "Print the result as JSON");
}

static void addDeviceFlag(CLI::App &command, std::string &device) {
  command
      .add_option("--device", device,
                  "A name from 'ridge devices', or a device file (default: RIDGE_DEVICE, or the "
                  "GPU if there is one, or cpu)")
      ->type_name("DEVICE");
}

static double parsePositive(const std::string &text) {
  std::optional<double> value = report::parseQuantity(text);
  if (!value || *value == 0)
    throw Error("expected a positive number, but found '" + text + "'");
  return *value;
}

static void addTuneFlags(CLI::App &command, TuneRequest &request) {
  search::TuningOptions &options = request.options;
  addKernelFlags(command, request.kernel);
  addDeviceFlag(command, request.device);
  CLI::Option *budget =
      addParsed(command, "--budget", "N", "Keep at most N configurations (default: 6 to 10)",
                [&](const std::string &text) {
                  if (!llvm::to_integer(text, options.budget.emplace(), 10) || *options.budget == 0)
                    throw Error("expected a positive integer, but found '" + text + "'");
                });
  CLI::Option *seconds =
      addParsed(command, "--seconds", "S", "Go on down the ranking for about S seconds",
                [&](const std::string &text) { options.seconds = parsePositive(text); });
  command.add_flag("--exhaustive", options.exhaustive, "Prune nothing")->excludes(budget, seconds);
  command.add_option("--configs", request.configsFile, "A JSON list that replaces the space")
      ->type_name("FILE");
  command.add_flag_callback(
      "--no-cache", [&] { options.useCache = false; },
      "Ignore stored timings and compiled kernels");
  command.add_flag("--explain", request.explain, "List every configuration, with its reason");
  addHtmlFlag(command, request.html);
  command.add_option("--triton-configs", request.tritonConfigs, "Write the shortlist for Triton")
      ->type_name("FILE");
  addJsonFlag(command, request.json);
  command.footer(R"(Examples:
  ridge tune kernels/matmul.py --set M=2048,N=2048,K=512
  ridge tune kernels/matmul.py --set dtype=fp16 --device h100-sxm --budget 5 --explain)");
}

static void addRunFlags(CLI::App &command, RunRequest &request) {
  addKernelFlags(command, request.kernel);
  addDeviceFlag(command, request.device);
  addAssignments(command, "--config", "Set knobs", request.config);
  addJsonFlag(command, request.json);
  command.footer(R"(Examples:
  ridge run kernels/softmax.py --set cols=1000 --config ROWS=4,BLOCK=1024
  ridge run kernels/matmul.py --set M=256,N=256,K=256,dtype=fp16 --device emu:sm_80)");
}

static autotune::Pipe parsePipe(const std::string &name) {
  std::vector<std::string> names;
  for (autotune::Pipe pipe : autotune::kAllPipes) {
    if (names.emplace_back(toString(pipe)) == name)
      return pipe;
  }
  throw Error("expected one of " + llvm::join(names, ", ") + suggestName(name, names));
}

static void addRooflineFlags(CLI::App &command, RooflineRequest &request) {
  auto addQuantity = [&](const char *flag, const char *help, std::optional<double> &value,
                         bool mayBeZero) {
    return addParsed(command, flag, "N", help, [&value, mayBeZero](const std::string &text) {
      value = mayBeZero && report::parseQuantity(text) == 0.0 ? 0 : parsePositive(text);
    });
  };
  CLI::Option *files =
      command.add_option("FILE", request.files, "Python files with kernels")->type_name("");
  addProblemFlags(command, request.kernel);
  addAssignments(command, "--config", "Set knobs (default: the best configuration)",
                 request.config);
  command.add_flag("--measure", request.measure, "Tune the kernels, and place their times");
  for (const char *flag :
       {"--kernel-name", "--workload", "--set", "--disable", "--config", "--measure"})
    command.get_option(flag)->needs(files);

  command.add_option("--ncu", request.ncu, "Place the launches in a CSV export of Nsight Compute")
      ->type_name("FILE");
  CLI::Option *flops = addQuantity("--flops", "Place this much work", request.flops, true);
  flops->needs(addQuantity("--bytes", "Its DRAM traffic", request.bytes, true)->needs(flops));
  addParsed(command, "--pipe", "PIPE", "Its kind: fp32 (the default), tensor_fp16, ...",
            [&](const std::string &name) { request.pipe = parsePipe(name); })
      ->needs(flops);
  addDeviceFlag(command, request.device);
  addQuantity("--peak", "Replace the peak, in FLOP/s, as in 100T", request.peak, false);
  addQuantity("--bandwidth", "Replace DRAM's bandwidth, in bytes/s", request.bandwidth, false);
  addHtmlFlag(command, request.html);
  command.add_option("--svg", request.svg, "Also write the chart as SVG")->type_name("FILE");
  addJsonFlag(command, request.json);
  command.footer(R"(Examples:
  ridge roofline kernels/*.py --device h100-sxm --html roofline.html
  ridge roofline --ncu profile.csv --device a100-sxm-80gb
  ridge roofline --flops 20G --bytes 1G --peak 100T --bandwidth 1T)");
}

static void addDevicesFlags(CLI::App &command, DevicesRequest &request) {
  addJsonFlag(command, request.json);
}

static void addCalibrateFlags(CLI::App &command, CalibrateRequest &request) {
  addDeviceFlag(command, request.device);
  command.add_option("-o,--output", request.output, "Also write a device file")->type_name("FILE");
  addJsonFlag(command, request.json);
  command.footer("Example:\n  ridge calibrate --device cpu -o this-machine.toml");
}

static void addKernelFilter(CLI::App &command, CacheRequest &request) {
  addParsed(command, "--kernel-name", "NAME", "Only this kernel's results",
            [&](const std::string &name) { request.kernel = name; });
}

static void addCacheListFlags(CLI::App &command, CacheRequest &request) {
  addKernelFilter(command, request);
  addJsonFlag(command, request.json);
}

static void addCacheExportFlags(CLI::App &command, CacheRequest &request) {
  addKernelFilter(command, request);
  command.add_option("-o,--output", request.file, "Where to write them")->type_name("FILE");
  command.add_flag("--triton", request.triton, "Write the winners as lists of triton.Config");
}

static void addCacheImportFlags(CLI::App &command, CacheRequest &request) {
  command.add_option("FILE", request.file, "The output of 'export'")->required()->type_name("");
}

static void addCompileFlags(CLI::App &command, CompileRequest &request) {
  addKernelFlags(command, request.kernel);
  addParsed(command, "--target", "TARGET", "sm_80, sm_86, sm_89, sm_90, cpu, cpu:avx2, cpu:avx512",
            [&](const std::string &name) { request.target = Target::parse(name); })
      ->required();
  CLI::Option *config = addAssignments(command, "--config", "Set knobs", request.config);
  addParsed(command, "--signature", "TYPES", "One entry for each parameter, instead of a workload",
            [&](const std::string &text) { request.signature = parseSignature(text); })
      ->excludes(config, "--set", "--workload");
  for (auto [flag, knob, help] :
       {std::tuple("--num-warps", search::kNumWarps, "Warps in a program (default: 4)"),
        std::tuple("--num-stages", search::kNumStages, "Depth of pipelines (default: 3)")})
    addParsed(command, flag, "N", help, [&request, knob](const std::string &text) {
      request.config.set(knob, parseConstant(text).value_or(Constant{text}));
      request.config.applyTo({});
    });
  command.add_option("--emit", request.emit, "What to write (default: ptx, or asm for a CPU)")
      ->check(CLI::IsMember(getEmitNames()))
      ->type_name("");
  command.add_option("-o,--output", request.output, "Where to write it")->type_name("FILE");
  command.add_flag("--remarks", request.remarks, "Say which fast paths were declined, and why");
  addJsonFlag(command, request.json);
  command.footer(R"(Examples:
  ridge compile kernels/matmul.py --target sm_80 --set dtype=fp16 --config BLOCK_K=64
  ridge compile kernels/axpy.py --target cpu --emit llvm \
      --signature '*fp32:16,*fp32:16,*fp32:16,fp32,i32,1024')");
}

/// Adds a subcommand whose flags `addFlags` declares, and which leaves its action in `chosen`.
template <typename Request>
static void addCommand(CLI::App &app, std::function<int()> &chosen, const char *name,
                       const char *summary, void (*addFlags)(CLI::App &, Request &),
                       int (*run)(const Request &)) {
  auto request = std::make_shared<Request>();
  CLI::App &command = *app.add_subcommand(name, summary);
  addFlags(command, *request);
  command.callback([&chosen, request, run] { chosen = [=] { return run(*request); }; });
}

static void addCommands(CLI::App &app, std::function<int()> &chosen) {
  addCommand(app, chosen, "tune", "Find a kernel's fastest configuration", addTuneFlags, runTune);
  addCommand(app, chosen, "run", "Run, check and time one configuration", addRunFlags, runRun);
  addCommand(app, chosen, "compile", "Compile a kernel and write its code", addCompileFlags,
             runCompile);
  addCommand(app, chosen, "roofline", "Place kernels or profiled launches under the roof",
             addRooflineFlags, runRoofline);
  addCommand(app, chosen, "devices", "List the devices", addDevicesFlags, runDevices);
  addCommand(app, chosen, "calibrate", "Measure a device's ceilings", addCalibrateFlags,
             runCalibrate);

  CLI::App &cache = *app.add_subcommand("cache", "List, export, import or clear stored results");
  addCommand(cache, chosen, "list", "Show each tuning's winner", addCacheListFlags, runCacheList);
  addCommand(cache, chosen, "export", "Write the timings as JSON", addCacheExportFlags,
             runCacheExport);
  addCommand(cache, chosen, "import", "Add exported timings", addCacheImportFlags, runCacheImport);
  addCommand(cache, chosen, "clear", "Remove timings and compiled kernels", addKernelFilter,
             runCacheClear);
  cache.callback([&chosen] {
    if (!chosen)
      chosen = [] { return runCacheList({}); };
  });

  app.footer(R"(Examples:
  ridge tune kernels/matmul.py                      tune on this machine
  ridge tune kernels/matmul.py --device h100-sxm    rank for a card that you do not have
  ridge run kernels/softmax.py --set cols=1000      check and time one configuration
  ridge compile kernels/axpy.py --target sm_80      print PTX

'ridge COMMAND --help' lists a command's flags.)");
}

/// The command that the arguments got as far as.
static const CLI::App &getInnermost(const CLI::App &app) {
  return app.get_subcommands().empty() ? app : getInnermost(*app.get_subcommands().front());
}

/// CLI11's message, unless there is a word that it did not know: that is the likelier cause.
static std::string explain(const CLI::App &app, const CLI::ParseError &error) {
  std::vector<std::string> extras = app.remaining(/*recurse=*/true);
  if (extras.empty())
    return error.what();
  const CLI::App &command = getInnermost(app);
  llvm::StringRef word = llvm::StringRef(extras.front()).split('=').first;
  std::vector<std::string> known;
  for (const CLI::Option *option : command.get_options())
    known.push_back(option->get_name());
  std::vector<const CLI::App *> subcommands = command.get_subcommands(nullptr);
  for (const CLI::App *subcommand : subcommands)
    known.push_back(subcommand->get_name());
  const char *what = word.starts_with("-") ? "unknown option"
                     : subcommands.empty() ? "unexpected argument"
                                           : "unknown command";
  return llvm::formatv("{0} '{1}'{2}", what, word, suggestName(word, known));
}

static int fail(int status, llvm::StringRef message) {
  bool namesPlace = message.split('\n').first.contains("error: ");
  llvm::errs() << (namesPlace ? "" : "ridge: error: ") << message.rtrim() << "\n";
  return status;
}

int main(int argc, char **argv) {
  CLI::App app("Compiles and tunes kernels written in the Triton language.", "ridge");
  app.set_version_flag("--version", std::string("ridge ") + kVersion);
  app.get_formatter()->column_width(32);
  app.require_subcommand(1);

  std::function<int()> chosen;
  addCommands(app, chosen);

  try {
    app.parse(argc, argv);
    return chosen();
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    if (argc == 1) {
      llvm::errs() << app.help();
      return kWrongUsage;
    }
    const CLI::App &command = getInnermost(app);
    return fail(kWrongUsage,
                llvm::formatv("{0}\nRun 'ridge {1}--help' for usage.", explain(app, error),
                              &command == &app ? "" : argv[1] + std::string(" "))
                    .str());
  } catch (const UsageError &error) {
    return fail(kWrongUsage, error.what());
  } catch (const std::bad_alloc &) {
    return fail(kFailure, "out of memory");
  } catch (const std::exception &error) {
    return fail(kFailure, error.what());
  }
}
