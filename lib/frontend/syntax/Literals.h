// Values that users write outside a kernel: in a signature, a configuration or a flag. They are
// read by the parser of kernels, so a literal means the same everywhere.

#pragma once

#include "lib/core/Signature.h"

namespace ridge {

/// Reads a string, anything that `parseConstant` reads, or a tuple or list of these.
std::optional<Constant> parseLiteral(llvm::StringRef text);

/// Reads the form `*fp16:16,i32:16,i32:1,128`. Throws `Error`.
Signature parseSignature(llvm::StringRef text);

} // namespace ridge
