#pragma once

#include "lib/compiler/Compiler.h"

namespace ridge {

/// Whether the cache on disk has a file for what `compileCached` would be asked.
bool isCached(const frontend::JitFunction &kernel, const Signature &signature,
              const CompileOptions &options);

} // namespace ridge
