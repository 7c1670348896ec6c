// `--version` and `--help` for the tools whose flags MLIR defines.

#pragma once

#include "tools/ridge/Version.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/CommandLine.h"

namespace ridge {

/// Call it once, before the flags are parsed. `examples` must last as long as the program.
inline void describeTool(const char *name, const char *examples) {
  static const llvm::cl::extrahelp kHeading("\nExamples:"), kExamples(examples);
  llvm::cl::SetVersionPrinter([name](llvm::raw_ostream &stream) {
    stream << name << " " << cli::kVersion << " (LLVM " LLVM_VERSION_STRING ")\n";
  });
}

} // namespace ridge
