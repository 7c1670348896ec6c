#pragma once

#include "lib/frontend/JitFunction.h"
#include "lib/frontend/syntax/TokenStream.h"
#include "lib/frontend/syntax/Tree.h"

#include "llvm/ADT/BitVector.h"

namespace ridge::frontend {

/// The object that `constant` holds, if it is a `T`.
template <typename T>
const T *getHost(const std::optional<Constant> &constant) {
  const auto *host = constant ? constant->getIf<Constant::Object>() : nullptr;
  return host ? dynamic_cast<const T *>(host->get()) : nullptr;
}

/// The one implementation of `JitFunction`.
class ParsedFunction final : public JitFunction {
public:
  /// What a `def` or a class is decorated with, of the decorators that matter here.
  enum class Decorator : uint8_t { None, Jit, ConstexprFunction, Aggregate };

  /// Parses the `def` that `tokens`, which come from `source`, stand at.
  ParsedFunction(std::shared_ptr<const Source> source, TokenStream &tokens,
                 std::shared_ptr<const Namespace> globals, Decorator decorator);

  /// Consumes the decorators before a `def`.
  static Decorator readDecorators(TokenStream &tokens, const Namespace &globals);
  /// Which decorator a dotted name such as `triton.jit` is.
  static Decorator identifyDecorator(llvm::ArrayRef<llvm::StringRef> name,
                                     const Namespace &globals);

  const std::string &name() const override { return ownName; }
  const SourceLocation &location() const override { return ownLocation; }
  const std::vector<Parameter> &parameters() const override { return ownParameters; }
  std::string fingerprint() const override;
  std::string describe() const override;

  const Source &source() const { return *ownSource; }
  const FunctionSyntax &syntax() const { return ownSyntax; }
  const Namespace &globals() const { return *ownGlobals; }
  /// Whether it runs as plain Python, on compile-time values.
  bool isConstexprFunction() const { return decorator == Decorator::ConstexprFunction; }
  /// Whether the parameter is annotated with `tl.const`.
  bool isConstPointer(unsigned index) const { return constPointers.test(index); }
  /// Set if the caller must use the result.
  const std::optional<std::string> &resultReminder() const { return reminder; }

  /// Whether the name is read before any assignment to it, and so may mean a global.
  bool mayBeGlobal(unsigned slot) const { return globalSlots.test(slot); }
  /// Those names, each with the attributes that follow it.
  const std::vector<llvm::SmallVector<llvm::StringRef>> &globalNames() const { return dottedNames; }

private:
  Parameter readParameter(const ParameterSyntax &syntax);
  void findGlobals(const Node &node, llvm::BitVector &assigned);

  std::shared_ptr<const Source> ownSource;
  std::shared_ptr<const Namespace> ownGlobals;
  FunctionSyntax ownSyntax;
  Decorator decorator;
  std::string ownName;
  SourceLocation ownLocation;
  std::vector<Parameter> ownParameters;
  llvm::BitVector constPointers, globalSlots;
  std::optional<std::string> reminder;
  std::vector<llvm::SmallVector<llvm::StringRef>> dottedNames;
};

} // namespace ridge::frontend
