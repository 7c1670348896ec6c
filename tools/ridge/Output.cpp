#include "tools/ridge/Commands.h"

#include "llvm/Support/Process.h"

namespace ridge::cli {

void save(const std::string &path, llvm::StringRef contents, llvm::ArrayRef<std::string> inputs) {
  for (const std::string &input : inputs)
    if (std::error_code ignored; std::filesystem::equivalent(path, input, ignored))
      throw UsageError("writing to " + path + " would overwrite an input");

  std::error_code error;
  llvm::raw_fd_ostream stream(path, error);
  if (!error) {
    stream << contents;
    stream.flush();
    error = stream.error();
    // A stream that is destroyed with an error pending aborts.
    stream.clear_error();
  }
  if (error)
    throw Error({path == "-" ? "standard output" : path}, "cannot write: " + error.message());
}

void print(llvm::StringRef text) { save("-", text, {}); }

static constexpr char kEraseLine[] = "\r\x1b[K";

Progress::~Progress() {
  if (isOnScreen)
    llvm::errs() << kEraseLine;
}

void Progress::show(const std::string &message) {
  static constexpr unsigned kDefaultColumns = 80;
  const char *terminal = std::getenv("TERM");
  isOnScreen = llvm::errs().is_displayed() && terminal && llvm::StringRef(terminal) != "dumb";
  if (!isOnScreen) {
    llvm::errs() << message << "\n";
    return;
  }
  // A line that wraps could not be erased.
  unsigned columns = llvm::sys::Process::StandardErrColumns();
  llvm::errs() << kEraseLine << message.substr(0, (columns ? columns : kDefaultColumns) - 1);
}

} // namespace ridge::cli
