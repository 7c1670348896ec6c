#pragma once

#include "lib/compiler/Compiler.h"
#include "lib/frontend/Watchpoint.h"

#include "dialect/ridge/Ops.h"
#include "lib/frontend/Platform.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace ridge {

/// One specialisation of a kernel as IR, with the context that owns it. For one thread at a time.
class KernelModule {
public:
  /// Runs the front end and nothing else. Of `options`, a kernel may ask for the target and the
  /// warps; it is read again if it has, and is then compiled for others. So `kernel` must outlive
  /// this. Throws `CompilationError`.
  KernelModule(const frontend::JitFunction &kernel, const Signature &signature,
               const CompileOptions &options = {},
               llvm::ArrayRef<frontend::Watchpoint> watchpoints = {});

  mlir::ModuleOp module() const { return *ir; }
  mlir::func::FuncOp function() const { return *module().getOps<mlir::func::FuncOp>().begin(); }
  const std::vector<KernelParameter> &parameters() const { return launchParameters; }

  /// Runs `buildOptimisationPipeline` in place, unless it has run.
  void optimise(const CompileOptions &options = {});

  /// Compiles a copy, so that one module serves every number of warps and stages.
  CompiledKernel compile(const CompileOptions &options);
  std::string emit(const CompileOptions &options, Stage stage);

private:
  mlir::OwningOpRef<mlir::ModuleOp> lower(const CompileOptions &options,
                                          std::vector<std::string> &remarks);

  const frontend::JitFunction *source;
  Signature signature;
  frontend::Platform platform;
  std::unique_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> ir;
  /// Null until `ir` is optimised.
  mlir::OwningOpRef<mlir::ModuleOp> unoptimised;
  std::vector<KernelParameter> launchParameters;
  std::vector<std::string> frontEndRemarks, optimisationRemarks;
};

} // namespace ridge
