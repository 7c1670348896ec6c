#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/JSON.h"

#include <string>

namespace ridge::search {

/// A file's text as UTF-8 with no byte-order mark and with line feeds; UTF-16, which PowerShell
/// writes, is converted. `role` names the file in messages: "workload". Throws `Error`.
std::string readTextFile(const std::string &path, llvm::StringRef role);

/// The same, parsed as JSON.
llvm::json::Value readJsonFile(const std::string &path, llvm::StringRef role);

/// Writes a file that the user asked for; "-" is standard output. Throws `Error`.
void writeOutputFile(const std::string &path, llvm::StringRef contents);

} // namespace ridge::search
