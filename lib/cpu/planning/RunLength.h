#pragma once

#include "lib/runtime/ThreadPool.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace ridge::cpu {

/// How many of the kernel's programs a thread should get at a time.
RunLength chooseRunLength(mlir::func::FuncOp kernel);

} // namespace ridge::cpu
