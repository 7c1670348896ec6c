// Reads kernels written in the Triton language into the ridge dialect.

#pragma once

#include "lib/frontend/JitFunction.h"
#include "lib/frontend/Platform.h"
#include "lib/frontend/Watchpoint.h"

#include "lib/core/Signature.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace ridge::frontend {

/// Builds a verified module with one `func.func`, named after the kernel, into which all calls are
/// inlined. Its parameters are the entries of `signature` that are passed at launch, in order.
/// Throws `CompilationError`.
mlir::OwningOpRef<mlir::ModuleOp> buildModule(mlir::MLIRContext &context, const JitFunction &kernel,
                                              const Signature &signature, Platform &platform,
                                              llvm::ArrayRef<Watchpoint> watchpoints = {});

} // namespace ridge::frontend
