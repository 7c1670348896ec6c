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
  /// Runs the front end and nothing else. `kernel` must outlive this, since it is read again to be
  /// compiled with options that would have given other IR. Throws `CompilationError`.
  KernelModule(const frontend::JitFunction &kernel, const Signature &signature,
               const CompileOptions &options = {},
               llvm::ArrayRef<frontend::Watchpoint> watchpoints = {});

  mlir::ModuleOp module() const { return *ir; }
  /// As the front end made it, whether or not `optimise` has run since.
  mlir::ModuleOp unoptimisedModule() const { return unoptimised ? *unoptimised : *ir; }
  mlir::func::FuncOp function() const { return *module().getOps<mlir::func::FuncOp>().begin(); }
  const std::vector<KernelParameter> &parameters() const { return launchParameters; }

  /// Runs `buildOptimisationPipeline` in place with the constructor's options, unless it has run.
  void optimise();

  /// An optimised copy in which two blocks of a GPU share each program, so that the grid's first
  /// axis is twice as long. Null unless the back end does that under `options`.
  mlir::OwningOpRef<mlir::ModuleOp> split(const CompileOptions &options,
                                          std::vector<std::string> *remarks = nullptr);

  /// Compiles a copy, so that one module serves every number of warps and stages.
  CompiledKernel compile(const CompileOptions &options);
  std::string emit(const CompileOptions &options, Stage stage);

private:
  /// Whether the front end and the shared passes make the same IR under `options`.
  bool suits(const CompileOptions &options) const;
  mlir::OwningOpRef<mlir::ModuleOp> lower(const CompileOptions &options,
                                          std::vector<std::string> &remarks);

  const frontend::JitFunction *source;
  Signature signature;
  CompileOptions ownOptions;
  frontend::Platform platform;
  std::unique_ptr<mlir::MLIRContext> context;
  mlir::OwningOpRef<mlir::ModuleOp> ir;
  /// Null until `ir` is optimised.
  mlir::OwningOpRef<mlir::ModuleOp> unoptimised;
  std::vector<KernelParameter> launchParameters;
  std::vector<std::string> frontEndRemarks, optimisationRemarks;
};

} // namespace ridge
