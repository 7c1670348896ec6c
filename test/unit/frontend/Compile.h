// Compiles kernels from text for the front end's tests.

#pragma once

#include "lib/frontend/Frontend.h"
#include "lib/frontend/syntax/Literals.h"

#include "llvm/ADT/StringExtras.h"

#include <gmock/gmock.h>

namespace ridge::frontend::tests {

inline constexpr const char *kImports = "import math, triton, triton.language as tl\n"
                                        "from triton.language.extra import libdevice\n";

/// The diagnostic for the last kernel of a file, or "" if it compiles.
inline std::string diagnoseFile(const std::string &text, llvm::StringRef signature) {
  static mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  try {
    auto kernels = parseKernelFile(text, "k.py");
    if (kernels.empty())
      return "no kernels";
    Platform platform;
    buildModule(context, *kernels.back(), parseSignature(signature), platform);
    return "";
  } catch (const CompilationError &error) {
    return error.what();
  }
}

/// The same for statements in a kernel that has `p`, a pointer to fp32; `n`, an int32; `i`, 16
/// int32s; and `x`, 16 fp32s. Without `globals`, they start on line 7.
inline std::string diagnose(llvm::StringRef statements, const std::string &globals = "") {
  std::string text = kImports + globals +
                     "@triton.jit\ndef kernel(p, n):\n"
                     "    i = tl.arange(0, 16)\n    x = tl.load(p + i)\n";
  for (llvm::StringRef line : llvm::split(statements, '\n'))
    text += "    " + line.str() + "\n";
  return diagnoseFile(text, "*fp32,i32");
}

/// Matches a text that has the pieces between the " ... " of `pattern`, in order.
MATCHER_P(says, pattern, "") {
  llvm::StringRef rest = arg;
  for (llvm::StringRef piece : llvm::split(pattern, " ... ")) {
    size_t at = rest.find(piece);
    if (at == llvm::StringRef::npos)
      return false;
    rest = rest.substr(at + piece.size());
  }
  return true;
}

} // namespace ridge::frontend::tests
