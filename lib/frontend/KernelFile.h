#pragma once

#include "lib/frontend/ParsedFunction.h"

namespace ridge::frontend {

/// A namespace whose members were read from source text: a file, or a class in one.
class StaticNamespace : public Namespace {
public:
  std::optional<Constant> lookup(llvm::StringRef name) const override;
  std::vector<std::string> names() const override;

  llvm::StringMap<Constant> members;
};

/// What can be learnt about a Python file without running it: its imports, its constant globals,
/// its jit functions and its aggregates. Everything else is skipped, and the names it binds are
/// unusable.
///
/// The file owns its functions, and they refer back to it. To keep that from being a cycle, the
/// pointers that `lookup` gives own nothing.
class KernelFile final : public StaticNamespace {
public:
  /// Throws `CompilationError`.
  explicit KernelFile(std::shared_ptr<const Source> source);
  KernelFile(const KernelFile &) = delete;

  std::string describe() const override { return "the file " + path; }

  /// In the order of their definitions.
  const std::deque<ParsedFunction> &functions() const { return ownFunctions; }

private:
  class Reader;

  std::string path;
  std::deque<ParsedFunction> ownFunctions;
  /// Those of its `@aggregate` classes.
  std::deque<ParsedFunction> methods;
};

/// Those of a file's functions that no other one uses, and that no later definition replaces.
std::vector<std::shared_ptr<const JitFunction>>
findEntryPoints(llvm::ArrayRef<std::shared_ptr<const JitFunction>> functions);

} // namespace ridge::frontend
