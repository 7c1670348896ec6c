#include "lib/core/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

namespace ridge {

OutOfResources::OutOfResources(llvm::StringRef resource, int64_t required, int64_t limit)
    : Error(llvm::formatv("out of {0}: the kernel needs {1} and the limit is {2}", resource,
                          required, limit)
                .str()),
      resource(resource), required(required), limit(limit) {}

static std::string readLine(const SourceLocation &location) {
  if (location.line == 0 || !llvm::sys::fs::is_regular_file(location.file))
    return "";
  auto file = llvm::MemoryBuffer::getFile(location.file);
  if (!file)
    return "";
  llvm::StringRef rest = (*file)->getBuffer();
  rest.consume_front("\xEF\xBB\xBF");
  for (unsigned line = 1; line < location.line && !rest.empty(); ++line)
    rest = rest.split('\n').second;
  return rest.split('\n').first.str();
}

/// White space as wide as `text`: tabs stay tabs, and a UTF-8 character takes one column.
static std::string blankOut(llvm::StringRef text) {
  std::string blanks;
  for (char c : text)
    if ((c & 0xC0) != 0x80)
      blanks += c == '\t' ? '\t' : ' ';
  return blanks;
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
  if (line.empty())
    return text;
  text += "\n" + line.str();
  if (location.column)
    text += "\n" + blankOut(line.take_front(location.column - 1)) + "^";
  return text;
}

std::string suggestName(llvm::StringRef name, llvm::ArrayRef<std::string> candidates) {
  unsigned bestDistance = (name.size() + 1) / 3 + 1;
  const std::string *best = nullptr;
  for (const std::string &candidate : candidates) {
    unsigned distance = name.edit_distance_insensitive(candidate, true, bestDistance);
    if (distance < bestDistance && candidate != name) {
      bestDistance = distance;
      best = &candidate;
    }
  }
  return best ? "; did you mean '" + *best + "'?" : "";
}

} // namespace ridge
