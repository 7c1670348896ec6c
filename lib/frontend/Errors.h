// The compilation errors that Triton's users catch by class.

#pragma once

#include "lib/core/Error.h"

namespace ridge::frontend {

/// A `tl.static_assert` of the user's failed.
class CompileTimeAssertionFailure : public CompilationError {
public:
  using CompilationError::CompilationError;
};

/// The kernel reached Python that the language does not have.
class UnsupportedLanguageConstruct : public CompilationError {
public:
  using CompilationError::CompilationError;
};

} // namespace ridge::frontend
