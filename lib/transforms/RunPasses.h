// The border between MLIR's diagnostics and Ridge's exceptions.

#pragma once

#include "lib/core/Error.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace ridge {

/// The innermost place in the kernel's source that `loc` names.
SourceLocation getSourceLocation(mlir::Location loc);

/// A diagnostic at `loc`, with the source line, and a note for each call that led there.
std::string formatDiagnostic(mlir::Location loc, llvm::StringRef severity, llvm::StringRef message);

/// Runs the passes that `build` adds, and returns their remarks. Throws `CompilationError` if one
/// fails. The IR is verified after each pass only when `RIDGE_VERIFY_EACH` is set.
std::vector<std::string> runPasses(mlir::ModuleOp module,
                                   llvm::function_ref<void(mlir::OpPassManager &)> build);

} // namespace ridge
