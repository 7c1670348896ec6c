#pragma once

#include "lib/frontend/syntax/Source.h"

#include <vector>

namespace ridge::frontend {

struct Token {
  /// Keywords are names. A character that Python has no use for is a symbol, so that it matters
  /// only where it is parsed.
  enum class Kind : uint8_t { Name, Number, String, Symbol, Newline, Indent, Dedent, End };

  Kind kind;
  llvm::StringRef text;
  Position position;
};

/// Splits the whole source into tokens. The first line sets the outermost indentation.
/// Throws `CompilationError`.
std::vector<Token> tokenise(const Source &source);

/// The same for `text`, an expression inside an f-string that starts at `position`.
std::vector<Token> tokeniseExpression(const Source &source, llvm::StringRef text,
                                      Position position);

/// The length of the string literal that `text` starts with, or 0 if it is not closed.
size_t measureString(llvm::StringRef text);

} // namespace ridge::frontend
