// What a running Python knows of a kernel, and its text does not tell.

#pragma once

#include "lib/frontend/JitFunction.h"

#include <map>

namespace ridge::frontend {

/// An instance of a named tuple's class, or of an `@aggregate` class.
class NamedTuple final : public HostObject {
public:
  NamedTuple(std::vector<std::string> fields, Constant::Tuple items, Constant aggregate = {})
      : fields(std::move(fields)), items(std::move(items)), aggregate(std::move(aggregate)) {}
  std::string describe() const override;

  std::vector<std::string> fields;
  Constant::Tuple items;
  /// The `@aggregate` class, or `None`.
  Constant aggregate;
};

/// The parameters of a function of the language. An optional one starts with `?`, and a variadic
/// one with its stars.
std::vector<std::string> listParameters(llvm::StringRef path);

/// What a builtin that makes a constant, such as "triton.language.pointer_type" or ".dict", gives
/// for these arguments; an `UnusableObject` if it refuses them.
Constant construct(llvm::StringRef path, const Constant::Tuple &arguments);

/// What Python evaluated for a parameter when it ran the `def`.
struct Declaration {
  /// A type, the text of an annotation, or `None`.
  Constant annotation;
  std::optional<Constant> defaultValue;
};

/// A namespace of live objects. As the globals of one function, it also has that function's
/// declarations, which then count instead of the text.
class LiveNamespace : public Namespace {
public:
  std::map<std::string, Declaration> declarations;
  /// Whether the function runs at compile time, whatever its text is decorated with.
  bool isConstexprFunction = false;
  /// From `must_use_result`: what to add to the error about a call whose result is dropped.
  std::optional<std::string> resultReminder;
};

} // namespace ridge::frontend
