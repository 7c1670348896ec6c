#include "lib/frontend/syntax/Source.h"

#include "lib/core/TextFile.h"
#include "lib/frontend/Limits.h"

namespace ridge::frontend {

using llvm::StringRef;

Source::Source(std::string text, SourceLocation start, bool isLibrary)
    : origin(std::move(start)), belongsToLibrary(isLibrary) {
  if (text.size() > kMaxSourceBytes)
    throw error({}, "the source is longer than " + llvm::Twine(kMaxSourceBytes >> 20) + " MiB");
  contents = normaliseText(text);
  origin.line = std::max(origin.line, 1u);
}

SourceLocation Source::locate(Position position) const {
  return {origin.file, position.line, position.column};
}

Message Source::describe(Position position, const llvm::Twine &message) const {
  StringRef line = position.line ? getLine(text(), position.line - origin.line + 1) : "";
  return {locate(position), message.str(), line.str()};
}

CompilationError Source::error(Position position, const llvm::Twine &message) const {
  return CompilationError(describe(position, message));
}

} // namespace ridge::frontend
