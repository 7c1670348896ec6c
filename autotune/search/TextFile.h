#pragma once

#include "lib/core/TextFile.h"

#include "llvm/Support/JSON.h"

#include <string>

namespace ridge::search {

using ridge::readTextFile;

/// A text file, parsed as JSON. Throws `Error`.
llvm::json::Value readJsonFile(const std::string &path, llvm::StringRef role,
                               size_t maxBytes = kMaxTextFileBytes);

/// Writes a file that the user asked for; "-" is standard output. Throws `Error`.
void writeOutputFile(const std::string &path, llvm::StringRef contents);

} // namespace ridge::search
