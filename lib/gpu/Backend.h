#pragma once

#include "lib/transforms/Backend.h"

namespace ridge::gpu {

/// Compiles to PTX, through NVVM and LLVM's NVPTX target.
const Backend &getBackend();

/// What one program of a configuration needs, as the back end plans it.
struct ResourcePlan {
  /// Exactly the dynamic shared memory of the compiled kernel.
  int64_t sharedBytes = 0;
  /// An estimate for one thread, which may exceed the 255 that it can have.
  int registers = 0;
  /// How many threads load each element, by the load's location, where that is more than one.
  llvm::DenseMap<mlir::Location, int> readersPerElement;
};

/// Plans layouts, pipelines and shared memory for a copy of `optimised`, and generates no code.
ResourcePlan planResources(mlir::ModuleOp optimised, const CompileOptions &options);

} // namespace ridge::gpu
