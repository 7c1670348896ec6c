// How commands declare their flags. It is a thin layer over CLI11, whose header takes longer to
// compile than any command does, and so is included by Flags.cpp alone.

#pragma once

#include "lib/core/Error.h"

#include "llvm/ADT/ArrayRef.h"

#include <functional>
#include <memory>

// NOLINTNEXTLINE(readability-identifier-naming)
namespace CLI {
class App;
class Option;
} // namespace CLI

namespace ridge::cli {

inline constexpr int kFailure = 1;
inline constexpr int kWrongUsage = 2;

/// Flags that are unknown or do not go together. It gives the exit status `kWrongUsage`.
class UsageError : public Error {
public:
  using Error::Error;
};

/// A handle to a declared flag. Each method adds a rule and returns the same flag.
class Flag {
public:
  explicit Flag(CLI::Option *option) : option(option) {}

  Flag required();
  Flag repeatable();
  Flag needs(Flag other);
  Flag excludes(Flag other);
  Flag oneOf(llvm::ArrayRef<std::string> choices);

private:
  CLI::Option *option;
};

/// A handle to the program or to one of its commands.
class Command {
public:
  /// It fails by throwing `Error`.
  using Action = std::function<void()>;

  /// Parses `words`, of which the first is the program's name, runs the one of `addCommands` that
  /// they name, and returns the exit status.
  static int run(void (*addCommands)(Command &), llvm::ArrayRef<const char *> words);

  /// One required argument, or any number.
  Flag addArgument(const std::string &name, const std::string &help, std::string &text);
  Flag addArgument(const std::string &name, const std::string &help,
                   std::vector<std::string> &texts);

  /// A flag that stands alone, and puts `value` in `setting`.
  Flag addSwitch(const std::string &name, const std::string &help, bool &setting,
                 bool value = true);
  /// A flag with a value, which the help shows as `placeholder`.
  Flag addText(const std::string &name, const std::string &placeholder, const std::string &help,
               std::string &text);
  /// A flag whose every use goes to `read`; an `Error` from that counts as wrong usage.
  Flag addParsed(const std::string &name, const std::string &placeholder, const std::string &help,
                 std::function<void(const std::string &)> read);
  Flag getFlag(const std::string &name);

  /// The end of the help. Each of the lines starts with a line break.
  void setExamples(const std::string &lines);

  /// A command that does `action`, unless one of its own commands is named.
  Command addCommand(const std::string &name, const std::string &summary, Action action);

  /// A command whose flags fill in a request, which `perform` then carries out.
  template <typename Request>
  void addCommand(const std::string &name, const std::string &summary,
                  void (*addFlags)(Command &, Request &), void (*perform)(const Request &)) {
    auto request = std::make_shared<Request>();
    Command command = addCommand(name, summary, [=] { perform(*request); });
    addFlags(command, *request);
  }

private:
  explicit Command(CLI::App &app) : app(&app) {}

  CLI::App *app;
};

} // namespace ridge::cli
