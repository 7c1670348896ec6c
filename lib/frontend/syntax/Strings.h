// The contents of string tokens.

#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace ridge::frontend {

/// A run of a string literal: plain text, then perhaps one `{field}` of an f-string.
struct StringPiece {
  std::string text;
  /// The field's expression, and what follows its colon.
  llvm::StringRef field, format;
};

std::vector<StringPiece> readString(llvm::StringRef token);

} // namespace ridge::frontend
