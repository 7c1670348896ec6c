// Python's values, functions and globals as the front end sees them.

#pragma once

#include "python/src/Bindings.h"

#include "lib/frontend/JitFunction.h"

namespace ridge::python {

/// A parsed `@jit` function.
struct Function {
  std::shared_ptr<const frontend::JitFunction> parsed;
};

/// Converts any object. One that kernels cannot use becomes a `frontend::UnusableObject`, which is
/// an error only where a kernel does use it.
Constant toConstant(nb::handle object);

/// The type with this name in signatures. Raises `ValueError`.
ElementType parseTypeName(const std::string &name);

} // namespace ridge::python
