#include "lib/core/Error.h"

#include "lib/core/TextFile.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge {

OutOfResources::OutOfResources(llvm::StringRef resource, int64_t required, int64_t limit)
    : Error(llvm::formatv("out of {0}: the kernel needs {1} and the limit is {2}", resource,
                          required, limit)
                .str()),
      resource(resource), required(required), limit(limit) {}

static std::string readLine(const SourceLocation &location) {
  if (location.line == 0 || !llvm::sys::fs::is_regular_file(location.file))
    return "";
  static constexpr size_t kMaxFileBytes = 256 << 20;
  try {
    return getLine(readTextFile(location.file, "file", kMaxFileBytes), location.line).str();
  } catch (const Error &) {
    return "";
  }
}

static bool continuesCharacter(char byte) { return (byte & 0xC0) == 0x80; }

/// White space as wide as `text`: tabs stay tabs, and a UTF-8 character takes one column.
static std::string blankOut(llvm::StringRef text) {
  std::string blanks;
  for (char c : text)
    if (!continuesCharacter(c))
      blanks += c == '\t' ? '\t' : ' ';
  return blanks;
}

/// The line, and under it a caret if there is a column. A generated line may be megabytes long, so
/// only the part around the caret is shown.
static std::string showLine(llvm::StringRef line, unsigned column) {
  static constexpr size_t kContext = 200;
  size_t caret = std::min<size_t>(column ? column - 1 : 0, line.size());
  size_t begin = caret - std::min(caret, kContext), end = std::min(line.size(), caret + kContext);
  while (begin < caret && continuesCharacter(line[begin]))
    ++begin;
  while (end > caret && end < line.size() && continuesCharacter(line[end]))
    --end;
  std::string before = (begin ? "..." : "") + line.slice(begin, caret).str();
  return before + line.slice(caret, end).str() + (end < line.size() ? "..." : "") +
         (column ? "\n" + blankOut(before) + "^" : "");
}

std::string formatDiagnostic(const SourceLocation &location, llvm::StringRef severity,
                             llvm::StringRef message, llvm::StringRef sourceLine) {
  std::string text = location.file;
  if (location.line)
    text += ":" + std::to_string(location.line);
  if (location.line && location.column)
    text += ":" + std::to_string(location.column);
  text += llvm::formatv("{0}{1}: {2}", text.empty() ? "" : ": ", severity, message);

  std::string stored = sourceLine.empty() ? readLine(location) : sourceLine.str();
  llvm::StringRef line = llvm::StringRef(stored).rtrim();
  return line.empty() ? text : text + "\n" + showLine(line, location.column);
}

/// Whether two neighbouring letters have changed places: one slip, though it takes two edits.
static bool differsBySwap(llvm::StringRef a, llvm::StringRef b) {
  size_t at = std::ranges::mismatch(a, b).in1 - a.begin();
  return a.size() == b.size() && at + 1 < a.size() && a[at] == b[at + 1] && a[at + 1] == b[at] &&
         a.substr(at + 2) == b.substr(at + 2);
}

std::string suggestName(llvm::StringRef name, llvm::ArrayRef<std::string> candidates) {
  unsigned bestDistance = (name.size() + 1) / 3 + 1;
  const std::string *best = nullptr;
  for (const std::string &candidate : candidates) {
    unsigned distance = differsBySwap(name, candidate)
                            ? 1
                            : name.edit_distance_insensitive(candidate, true, bestDistance);
    if (distance < bestDistance && candidate != name) {
      bestDistance = distance;
      best = &candidate;
    }
  }
  return best ? "; did you mean '" + *best + "'?" : "";
}

} // namespace ridge
