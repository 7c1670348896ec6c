#pragma once

#include "llvm/ADT/StringRef.h"

#include <filesystem>

namespace ridge {

/// Where caches live: `RIDGE_CACHE_DIR`, or `ridge` in the XDG cache folder. It may not exist.
std::filesystem::path getCacheFolder();

/// Replaces a file in one step, so that no reader sees part of it, and makes its folder if needed.
/// Returns false if that fails, which for a cache costs only time.
bool writeFileAtomically(const std::filesystem::path &path, llvm::StringRef contents);

} // namespace ridge
