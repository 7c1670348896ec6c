// Spells things in C. All text from users' files goes through here, and so stays text.

#pragma once

#include "lib/core/ElementType.h"

#include <string>

namespace ridge::aot {

bool isIdentifier(llvm::StringRef text);

/// `prefix_name`, which is no keyword or macro; or `prefix` and `position` if C cannot spell it.
std::string makeIdentifier(llvm::StringRef prefix, llvm::StringRef name, size_t position);

/// A string literal, with a piece for each line.
std::string quote(llvm::StringRef text);

/// One line of printable ASCII that neither starts nor ends a comment.
std::string toCommentText(llvm::StringRef text);

std::string spellInteger(int64_t value);

/// One of Python's operators or a workload's functions on integers, as runtime/common.c computes
/// it; empty for any other. "if" takes its condition first.
std::string spellOperation(llvm::StringRef op, llvm::ArrayRef<std::string> operands);

/// The type of a parameter. A 16-bit float is given as a `float`, and an array of them as `void *`.
/// Throws `Error` for a scalar of 8-bit float type.
std::string spellScalarType(ElementType type);
std::string spellPointerType(ElementType pointee, bool isWritten);

/// The bits of a scalar as a `uint64_t`.
std::string spellBits(const std::string &value, ElementType type);

} // namespace ridge::aot
