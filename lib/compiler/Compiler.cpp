#include "lib/compiler/Compiler.h"

#include "lib/compiler/KernelModule.h"

namespace ridge {

CompiledKernel compile(const frontend::JitFunction &kernel, const Signature &signature,
                       const CompileOptions &options) {
  return KernelModule(kernel, signature, options).compile(options);
}

std::string emit(const frontend::JitFunction &kernel, const Signature &signature,
                 const CompileOptions &options, Stage stage) {
  return KernelModule(kernel, signature, options).emit(options, stage);
}

} // namespace ridge
