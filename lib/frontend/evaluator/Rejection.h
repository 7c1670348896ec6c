#pragma once

#include "llvm/Support/FormatVariadic.h"

#include <stdexcept>

namespace ridge::frontend {

/// What is wrong with the kernel, but not where: the evaluator knows that, and turns this into a
/// `CompilationError` with the line and the call chain.
class Rejection : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// These two become the classes in Errors.h.
class FailedAssertion : public Rejection {
public:
  using Rejection::Rejection;
};

class UnsupportedSyntax : public Rejection {
public:
  using Rejection::Rejection;
};

template <typename... Values>
[[noreturn]] void reject(const char *format, const Values &...values) {
  throw Rejection(llvm::formatv(format, values...).str());
}

} // namespace ridge::frontend
