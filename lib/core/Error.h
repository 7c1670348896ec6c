// The exceptions that Ridge's libraries throw. LLVM and MLIR are built without exceptions, so
// code that they call (passes, patterns, walks) reports through MLIR diagnostics instead.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <stdexcept>
#include <string>

namespace ridge {

/// Bad input or a failed check. `what()` is the complete message, ready to show to a user.
class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// The kernel's source is wrong, or uses something that Ridge does not support.
class CompilationError : public Error {
public:
  using Error::Error;
};

/// The kernel is valid, but this configuration needs more than the device has.
class OutOfResources : public Error {
public:
  OutOfResources(llvm::StringRef resource, int64_t required, int64_t limit);

  std::string resource;
  int64_t required;
  int64_t limit;
};

/// The kernel did something illegal while it ran.
class KernelFault : public Error {
public:
  using Error::Error;
};

/// A place in a text file. Lines and columns count from 1; 0 means unknown.
struct SourceLocation {
  std::string file;
  unsigned line = 0;
  unsigned column = 0;
};

/// Renders `file:line:column: severity: message`, then the source line and a caret. With no
/// `sourceLine` it is read from the file, and left out if that fails.
std::string formatDiagnostic(const SourceLocation &location, llvm::StringRef severity,
                             llvm::StringRef message, llvm::StringRef sourceLine = {});

/// Returns "; did you mean 'x'?" for the candidate closest to `name`, or "" if none is close.
std::string suggestName(llvm::StringRef name, llvm::ArrayRef<std::string> candidates);

} // namespace ridge
