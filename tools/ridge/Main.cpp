// The `ridge` program's flags and help. docs/command-line.md is the reference.

#include "tools/ridge/Commands.h"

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

static void addKernelFlags(CLI::App &command, KernelRequest &request) {
  command.add_option("FILE", request.file, "A Python file with the kernel")
      ->required()
      ->type_name("");
  command.add_option("--kernel-name", request.kernelName, "The kernel, if the file has several")
      ->type_name("NAME");
  command.add_option("--workload", request.workload, "The workload (default: FILE's .toml)")
      ->type_name("FILE");
  addAssignments(command, "--set", "Change the workload's problem", request.sizes);
  addParsed(command, "--disable", "NAME,...", "Leave optimisations out",
            [&](const std::string &names) {
              for (llvm::StringRef name : splitAtCommas(names))
                request.disabled.push_back(name.str());
            })
      ->take_all();
}

static void addJsonFlag(CLI::App &command, bool &json) {
  command.add_flag("--json", json, "Print the result as JSON");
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
  command.footer("");
  addFlags(command, *request);
  command.callback([&chosen, request, run] { chosen = [=] { return run(*request); }; });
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
  addCommand(app, chosen, "compile", "Compile a kernel and write its code", addCompileFlags,
             runCompile);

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
