// Python's format specifications, such as the `8.3f` of `f"{x:8.3f}"`, in terms of `printf`.

#pragma once

#include "lib/frontend/evaluator/Object.h"

namespace ridge::frontend {

/// The conversion for a `double` or a `long long`; nothing if `format` is empty, or `printf` has
/// no equal for it.
std::optional<std::string> getConversion(llvm::StringRef format, bool isFloat, bool isSigned);

/// A compile-time value as an f-string shows it. A format without an equal is left out.
std::string formatConstant(const Object &value, llvm::StringRef format);

} // namespace ridge::frontend
