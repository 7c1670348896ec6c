#include "lib/frontend/Frontend.h"

namespace ridge::frontend {

[[noreturn]] static void refuse() { throw Error("there is no front end yet"); }

mlir::OwningOpRef<mlir::ModuleOp> buildModule(mlir::MLIRContext &, const JitFunction &,
                                              const Signature &) {
  refuse();
}
std::shared_ptr<const JitFunction> JitFunction::parse(std::string, SourceLocation,
                                                      std::shared_ptr<const Namespace>) {
  refuse();
}
std::vector<std::shared_ptr<const JitFunction>> readKernelFile(const std::string &) { refuse(); }
std::vector<std::shared_ptr<const JitFunction>> parseKernelFile(std::string, const std::string &) {
  refuse();
}

} // namespace ridge::frontend
