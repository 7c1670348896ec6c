// A kernel's source and the names around it. Nothing here needs MLIR or a Python interpreter.

#pragma once

#include "lib/core/Constant.h"
#include "lib/core/Error.h"

namespace ridge::frontend {

/// The globals of a Python module: those around a kernel, or a module that it reaches into.
class Namespace : public HostObject {
public:
  /// Nothing if the name is not defined. May be called from several threads at once.
  virtual std::optional<Constant> lookup(llvm::StringRef name) const = 0;
  /// All that a kernel could use.
  virtual std::vector<std::string> names() const = 0;
};

/// Something that the front end provides itself, by its dotted name with the package spelt
/// `triton`: "triton.language", "triton.language.exp", "triton.cdiv", "math.pi".
class LibraryName final : public HostObject {
public:
  explicit LibraryName(std::string path) : path(std::move(path)) {}
  std::string describe() const override { return path; }

  std::string path;
};

/// A global that exists but that a kernel cannot use, such as a function without `@jit`.
class UnusableObject final : public HostObject {
public:
  explicit UnusableObject(std::string what) : what(std::move(what)) {}
  std::string describe() const override { return what; }

  std::string what;
};

struct Parameter {
  std::string name;
  bool isConstexpr = false;
  /// From an annotation such as `n: tl.int64`.
  std::optional<ElementType> annotatedType;
  std::optional<Constant> defaultValue;
};

/// A parsed `@jit` function. It is immutable, so threads may compile it at the same time.
class JitFunction : public HostObject {
public:
  /// Parses one `def`, which may be indented and decorated; `start` is the line where `source`
  /// begins. One decorated with `constexpr_function` runs at compile time when a kernel calls it.
  /// Throws `CompilationError`.
  static std::shared_ptr<const JitFunction> parse(std::string source, SourceLocation start,
                                                  std::shared_ptr<const Namespace> globals);

  virtual const std::string &name() const = 0;
  virtual const SourceLocation &location() const = 0;
  virtual const std::vector<Parameter> &parameters() const = 0;
  /// A digest of all that decides this function's meaning: its source, and the current values of
  /// the globals and callees that it names, transitively.
  virtual std::string fingerprint() const = 0;
};

/// The same kind of digest for a constexpr argument, which may hold a function.
std::string fingerprint(const Constant &constant);

/// The public names that kernels can use in a module such as "triton.language", sorted.
std::vector<std::string> listLibrary(llvm::StringRef path);

/// Reads the `@triton.jit` and `@ridge.jit` functions of a file, in order, along with its imports
/// and constant globals, without running it. Throws `Error`.
std::vector<std::shared_ptr<const JitFunction>> readKernelFile(const std::string &path);
/// The same for a file's text.
std::vector<std::shared_ptr<const JitFunction>> parseKernelFile(std::string text,
                                                                const std::string &path);

} // namespace ridge::frontend
