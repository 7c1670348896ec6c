#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::aot {

/// The body of a C function that tells whether no integer of under 64 bits wraps on its way to an
/// address or a mask of `kernel`. Then the lengths of the arrays do not matter (see LongArrays.h).
/// It errs towards "no". `arguments` and `grid` are C expressions, one for each of the kernel's
/// parameters and of the axes. The text needs runtime/ranges.c.
std::string writeWrapTest(mlir::func::FuncOp kernel, llvm::ArrayRef<std::string> arguments,
                          llvm::ArrayRef<std::string> grid);

} // namespace ridge::aot
