// The border between MLIR's diagnostics and Ridge's exceptions.

#pragma once

#include "lib/core/Error.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace ridge {

/// The innermost place in the kernel's source that `loc` names.
SourceLocation getSourceLocation(mlir::Location loc);

/// `text` at `loc`, with a note for each call that led there.
Message describeAt(mlir::Location loc, const llvm::Twine &text);

/// Adds the rendered remark, unless unrolling or inlining has already produced the same one.
void addRemark(std::vector<std::string> &remarks, mlir::Location loc, const llvm::Twine &text);

/// How a pass reports a valid op that its target cannot compile, which the kernel's author must
/// change. Any other error from a pass counts as a bug in Ridge.
mlir::InFlightDiagnostic emitUnsupported(mlir::Operation *op, const llvm::Twine &text);

/// Runs the passes that `build` adds, and returns their remarks. Throws `CompilationError` after
/// `emitUnsupported`, and `InternalError` for any other failure. The IR is verified after each pass
/// only when `RIDGE_VERIFY_EACH` is set.
std::vector<std::string> runPasses(mlir::ModuleOp module,
                                   llvm::function_ref<void(mlir::OpPassManager &)> build);

} // namespace ridge
