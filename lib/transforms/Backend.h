#pragma once

#include "lib/core/CompiledKernel.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace ridge {

/// Takes optimised ridge IR to a target's code. Implementations hold no state.
class Backend {
public:
  virtual ~Backend() = default;

  /// The dialects and translations that this back end needs, and its passes for `ridge-opt`.
  virtual void registerDialects(mlir::DialectRegistry &registry) const = 0;
  virtual void registerPasses() const = 0;

  /// The passes that come before `buildOptimisationPipeline`, while addresses are still tiles.
  virtual void buildEarlyPipeline(mlir::OpPassManager &, const CompileOptions &) const {}

  /// The passes from the output of `buildOptimisationPipeline` down to the LLVM dialect. They
  /// leave on the module all that the functions below need to know of `options`.
  virtual void buildPipeline(mlir::OpPassManager &passes, const CompileOptions &options) const = 0;

  /// These take the pipeline's output, and throw `Error`.
  virtual std::string emitLLVM(mlir::ModuleOp lowered) const = 0;
  virtual std::string emitAssembly(mlir::ModuleOp lowered) const = 0;
  /// Fills in `entry`, `code` and `scratchBytes`.
  virtual void emitCode(mlir::ModuleOp lowered, CompiledKernel &kernel) const = 0;
};

} // namespace ridge
