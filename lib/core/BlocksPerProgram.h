#pragma once

#include "lib/core/CompiledKernel.h"

namespace ridge {

/// How many blocks a launch starts for each program, along the grid's first axis. As in Triton's
/// PTX, a kernel that requires a size of cluster has a whole cluster for each program.
inline int countBlocksPerProgram(const CompiledKernel &kernel) {
  return llvm::StringRef(kernel.code).contains("\n.reqnctapercluster") ? kernel.cluster.size : 1;
}

} // namespace ridge
