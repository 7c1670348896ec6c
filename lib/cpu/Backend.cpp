#include "lib/cpu/Backend.h"

#include "lib/core/Error.h"

namespace ridge::cpu {

namespace {
struct MissingBackend : Backend {
  [[noreturn]] static void refuse() { throw Error("there is no cpu back end yet"); }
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

std::unique_ptr<Device> openDevice(Target) { MissingBackend::refuse(); }

} // namespace ridge::cpu
