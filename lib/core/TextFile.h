#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace ridge {

/// The most that a file written by hand may hold, and one written by a program.
inline constexpr size_t kMaxHandwrittenBytes = 1 << 20;
inline constexpr size_t kMaxTextFileBytes = 256 << 20;

/// A file's text as UTF-8 with no byte-order mark and with line feeds; UTF-16, which PowerShell
/// writes, is converted. `role` names the file in messages: "workload". Throws `Error`.
std::string readTextFile(const std::string &path, llvm::StringRef role,
                         size_t maxBytes = kMaxTextFileBytes);

/// `text` without a UTF-8 byte-order mark, and with every kind of line end as a line feed.
std::string normaliseText(llvm::StringRef text);

/// Line `number` of `text`, counted from 1; empty if there is none.
llvm::StringRef getLine(llvm::StringRef text, unsigned number);

} // namespace ridge
