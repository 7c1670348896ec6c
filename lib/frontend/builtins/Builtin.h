// The functions of the language that are written in C++. Those that can be written in the
// language itself are in library/.

#pragma once

#include "lib/frontend/evaluator/Arguments.h"

#include "llvm/ADT/StringMap.h"

#include <deque>
#include <functional>

namespace ridge::frontend {

class Call;
class Evaluator;
class TileBuilder;

struct Builtin {
  /// As a user would write it: "tl.load".
  std::string name;
  llvm::SmallVector<Formal> formals;
  std::function<Object(Call &)> run;
};

/// One call of a builtin. Its getters take a parameter's name, and reject a wrong argument.
class Call {
public:
  Call(Evaluator &evaluator, const Builtin &builtin, Arguments arguments);

  const std::string &name() const { return builtin.name; }
  TileBuilder &tiles();

  /// An argument that is left out is `None`.
  const Object &operator[](llvm::StringRef parameter) const;
  bool has(llvm::StringRef parameter) const { return !(*this)[parameter].isNone(); }

  /// A tensor, or a number as a scalar.
  Tensor tensor(llvm::StringRef parameter);
  /// The items of a tuple, or anything else as one item. For a variadic parameter, `f(1, 2)` and
  /// `f((1, 2))` give the same.
  llvm::ArrayRef<Object> items(llvm::StringRef parameter) const;
  int64_t integer(llvm::StringRef parameter) const;
  /// Likewise `items`.
  Shape integers(llvm::StringRef parameter) const;
  bool flag(llvm::StringRef parameter) const;
  /// Empty if left out.
  std::string text(llvm::StringRef parameter) const;
  /// The index of a string among `options`; 0 if it is left out or empty.
  size_t choice(llvm::StringRef parameter, llvm::ArrayRef<llvm::StringRef> options) const;
  DType type(llvm::StringRef parameter) const;
  /// An axis of a tensor, where negative ones count from the end.
  unsigned axis(llvm::StringRef parameter, size_t rank) const;

  /// "the 'mask' of tl.load"
  std::string role(llvm::StringRef parameter) const;
  [[noreturn]] void rejectArgument(llvm::StringRef parameter, const llvm::Twine &expected) const;

  Evaluator &evaluator;

private:
  const Builtin &builtin;
  std::vector<std::optional<Object>> values;
};

/// Collects the members of the modules that Ridge provides, by their dotted names.
class Registry {
public:
  /// `formals` reads like "pointer mask? other?": `?` marks an optional one, a leading `*` a
  /// variadic one, and `**` one that takes other keywords.
  void addFunction(const llvm::Twine &name, llvm::StringRef formals,
                   std::function<Object(Call &)> run);
  void add(const llvm::Twine &name, Object value) { members[name.str()] = std::move(value); }

  llvm::StringMap<Object> members;

private:
  std::deque<Builtin> builtins;
};

void addAssemblyBuiltins(Registry &registry);
void addDebuggingBuiltins(Registry &registry);
void addElementwiseBuiltins(Registry &registry);
void addMappingBuiltins(Registry &registry);
void addMemoryBuiltins(Registry &registry);
void addPlatformBuiltins(Registry &registry);
void addPythonBuiltins(Registry &registry);
void addReductionBuiltins(Registry &registry);
void addShapeBuiltins(Registry &registry);
void addTypeBuiltins(Registry &registry);
void addWindowBuiltins(Registry &registry);

} // namespace ridge::frontend
