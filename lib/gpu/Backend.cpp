#include "lib/gpu/Backend.h"

#include "lib/core/Error.h"

namespace ridge::gpu {

namespace {
struct MissingBackend : Backend {
  [[noreturn]] static void refuse() { throw Error("there is no gpu back end yet"); }
  void registerDialects(mlir::DialectRegistry &) const override {}
  void registerPasses() const override {}
  void buildPipeline(mlir::OpPassManager &, const CompileOptions &) const override {}
  std::string emitLLVM(mlir::ModuleOp) const override { refuse(); }
  std::string emitAssembly(mlir::ModuleOp) const override { refuse(); }
  void emitCode(mlir::ModuleOp, CompiledKernel &) const override { refuse(); }
};
} // namespace

const Backend &getBackend() {
  static const MissingBackend backend;
  return backend;
}

ResourcePlan planResources(mlir::ModuleOp, const CompileOptions &) { MissingBackend::refuse(); }

} // namespace ridge::gpu
