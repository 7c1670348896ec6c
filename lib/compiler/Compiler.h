// From a kernel's source to code for a target. Every function may run on several threads at once.

#pragma once

#include "lib/core/CompiledKernel.h"
#include "lib/core/Signature.h"
#include "lib/frontend/JitFunction.h"

namespace ridge {

/// Throws `CompilationError`.
CompiledKernel compile(const frontend::JitFunction &kernel, const Signature &signature,
                       const CompileOptions &options);

/// `compile`, through the cache of compiled kernels on disk.
CompiledKernel compileCached(const frontend::JitFunction &kernel, const Signature &signature,
                             const CompileOptions &options);

/// Whether the cache on disk has a file for what `compileCached` would be asked.
bool isCached(const frontend::JitFunction &kernel, const Signature &signature,
              const CompileOptions &options);

/// A digest of the compiler's sources and of LLVM's version. Stored results are keyed by it.
std::string getCompilerId();

enum class Stage {
  /// The ridge dialect, as the front end makes it, with constants folded.
  Ridge,
  /// The same after the optimisations that all targets share.
  Optimised,
  /// MLIR's LLVM dialect.
  Lowered,
  LLVM,
  /// PTX, or the CPU's assembly.
  Assembly,
};

/// The kernel as text at one stage of its compilation.
std::string emit(const frontend::JitFunction &kernel, const Signature &signature,
                 const CompileOptions &options, Stage stage);

} // namespace ridge
