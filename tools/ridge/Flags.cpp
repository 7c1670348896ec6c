#include "tools/ridge/Flags.h"

#include "tools/ridge/Version.h"

#include <CLI/CLI.hpp>

namespace ridge::cli {

Flag Flag::required() { return Flag(option->required()); }
Flag Flag::repeatable() { return Flag(option->take_all()); }
Flag Flag::needs(Flag other) { return Flag(option->needs(other.option)); }
Flag Flag::excludes(Flag other) { return Flag(option->excludes(other.option)); }
Flag Flag::oneOf(llvm::ArrayRef<std::string> choices) {
  return Flag(option->check(CLI::IsMember(choices.vec()).description("")));
}

Flag Command::addArgument(const std::string &name, const std::string &help, std::string &text) {
  return addText(name, "", help, text).required();
}

Flag Command::addArgument(const std::string &name, const std::string &help,
                          std::vector<std::string> &texts) {
  return Flag(app->add_option(name, texts, help)->type_name(""));
}

Flag Command::addSwitch(const std::string &name, const std::string &help, bool &setting,
                        bool value) {
  return Flag(app->add_flag_callback(name, [&setting, value] { setting = value; }, help));
}

Flag Command::addText(const std::string &name, const std::string &placeholder,
                      const std::string &help, std::string &text) {
  return addParsed(name, placeholder, help, [&text](const std::string &given) { text = given; });
}

Flag Command::addParsed(const std::string &name, const std::string &placeholder,
                        const std::string &help, std::function<void(const std::string &)> read) {
  CLI::callback_t readAll = [name, read = std::move(read)](const CLI::results_t &texts) {
    try {
      llvm::for_each(texts, read);
    } catch (const Error &error) {
      // A formula's error has the flag as its place, which CLI11 prints anyway.
      const Message &message = error.message();
      throw CLI::ValidationError(name, message.place.file == name ? message.text : error.what());
    }
    return true;
  };
  return Flag(app->add_option(name, std::move(readAll), help)->type_name(placeholder));
}

Flag Command::getFlag(const std::string &name) { return Flag(app->get_option(name)); }

void Command::setExamples(const std::string &lines) { app->footer("Examples:" + lines); }

Command Command::addCommand(const std::string &name, const std::string &summary, Action action) {
  CLI::App *command = app->add_subcommand(name, summary);
  command->callback([command, action = std::move(action)] {
    if (command->get_subcommands().empty())
      action();
  });
  return Command(*command);
}

/// CLI11's message, unless there is a word that it did not know: that is the likelier cause.
/// `command` is the one of `app`'s that the arguments got as far as.
static std::string explain(const CLI::App &app, const CLI::App &command,
                           const CLI::ParseError &error) {
  std::vector<std::string> extras = app.remaining(/*recurse=*/true);
  if (extras.empty())
    return error.what();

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

int Command::run(void (*addCommands)(Command &), llvm::ArrayRef<const char *> words) {
  static constexpr size_t kHelpColumn = 32;
  CLI::App app("Compiles and tunes kernels written in the Triton language.", "ridge");
  app.set_version_flag("--version", app.get_name() + " " + kVersion);
  app.get_formatter()->column_width(kHelpColumn);
  app.require_subcommand(1);

  Command root(app);
  addCommands(root);
  if (words.size() < 2) {
    llvm::errs() << app.help();
    return kWrongUsage;
  }

  // `ridge help tune` is `ridge tune --help`.
  std::vector<const char *> arguments = words;
  if (llvm::StringRef(arguments[1]) == "help") {
    arguments.erase(arguments.begin() + 1);
    arguments.push_back("--help");
  }

  try {
    // This runs the command, once all the flags are read.
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    const CLI::App *command = &app;
    std::string path = app.get_name();
    while (!command->get_subcommands().empty()) {
      command = command->get_subcommands().front();
      path += " " + command->get_name();
    }
    throw UsageError(explain(app, *command, error) + "\nRun '" + path + " --help' for usage.");
  }
  return 0;
}

} // namespace ridge::cli
