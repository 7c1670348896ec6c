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

std::string Source::diagnose(Position position, StringRef severity, StringRef message) const {
  StringRef rest = position.line ? text() : StringRef();
  for (unsigned line = origin.line; line < position.line; ++line)
    rest = rest.split('\n').second;
  return formatDiagnostic(locate(position), severity, message, rest.split('\n').first);
}

CompilationError Source::error(Position position, const llvm::Twine &message) const {
  return CompilationError(diagnose(position, "error", message.str()));
}

} // namespace ridge::frontend
