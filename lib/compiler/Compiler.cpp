#include "lib/compiler/Compiler.h"

#include "lib/compiler/KernelModule.h"

namespace ridge {

CompiledKernel compile(const frontend::JitFunction &kernel, const Signature &signature,
                       const CompileOptions &options) {
  return KernelModule(kernel, signature).compile(options);
}

CompiledKernel compileCached(const frontend::JitFunction &kernel, const Signature &signature,
                             const CompileOptions &options) {
  return compile(kernel, signature, options);
}

std::string emit(const frontend::JitFunction &kernel, const Signature &signature,
                 const CompileOptions &options, Stage stage) {
  return KernelModule(kernel, signature).emit(options, stage);
}

} // namespace ridge
