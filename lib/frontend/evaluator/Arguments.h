// Python's rules for matching the arguments of a call to parameters.

#pragma once

#include "lib/frontend/evaluator/Object.h"

namespace ridge::frontend {

class ParsedFunction;

struct Arguments {
  std::vector<Object> positional;
  std::vector<std::pair<llvm::StringRef, Object>> keywords;
};

struct Formal {
  /// `Variadic` collects the remaining positional arguments in a tuple, and `Keywords`, which
  /// comes last, the remaining keywords in a named tuple.
  enum class Kind : uint8_t { Required, Optional, Variadic, Keywords };

  llvm::StringRef name;
  Kind kind;
};

llvm::SmallVector<Formal> getFormals(const ParsedFunction &function);

/// One entry for each formal, empty where an optional argument is left out.
std::vector<std::optional<Object>>
bindArguments(llvm::StringRef callee, llvm::ArrayRef<Formal> formals, Arguments arguments);

} // namespace ridge::frontend
