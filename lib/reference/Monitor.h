#pragma once

#include "lib/runtime/LaunchMonitor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ridge::reference {

/// A `LaunchMonitor` for a kernel in the ridge dialect.
class Monitor {
  llvm::DenseMap<mlir::Operation *, GlobalAccess> accesses;

public:
  Monitor(mlir::func::FuncOp kernel, llvm::ArrayRef<KernelParameter> parameters,
          const Launch &launch);

  /// For a load, a store or an atomic.
  const GlobalAccess &getAccess(mlir::Operation *op) const { return accesses.at(op); }

  LaunchMonitor launch;
};

} // namespace ridge::reference
