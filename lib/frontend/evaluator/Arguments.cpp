#include "lib/frontend/evaluator/Arguments.h"

#include "lib/core/Error.h"

namespace ridge::frontend {

static std::vector<std::string> getNames(llvm::ArrayRef<Formal> formals) {
  std::vector<std::string> names;
  for (const Formal &formal : formals)
    names.push_back(formal.name.str());
  return names;
}

std::vector<std::optional<Object>>
bindArguments(llvm::StringRef callee, llvm::ArrayRef<Formal> formals, Arguments arguments) {
  auto spell = [&] { return callee.str() + "(" + llvm::join(getNames(formals), ", ") + ")"; };
  std::vector<std::optional<Object>> values(formals.size());
  auto next = arguments.positional.begin(), end = arguments.positional.end();
  for (auto [formal, value] : llvm::zip_equal(formals, values))
    if (formal.kind == Formal::Kind::Variadic)
      value = Object::ofTuple({std::exchange(next, end), end});
    else if (next != end)
      value = std::move(*next++);
  if (next != end)
    reject("{0} takes at most {1} arguments, not {2}", spell(), formals.size(),
           arguments.positional.size());

  for (auto &[name, value] : arguments.keywords) {
    const Formal *formal = llvm::find_if(formals, [&](auto &each) { return each.name == name; });
    if (formal == formals.end())
      reject("{0} has no parameter '{1}'{2}", spell(), name, suggestName(name, getNames(formals)));
    std::optional<Object> &slot = values[formal - formals.begin()];
    if (slot && formal->kind != Formal::Kind::Variadic)
      reject("{0} got two values for '{1}'", spell(), name);
    slot = std::move(value);
  }

  for (auto [formal, value] : llvm::zip_equal(formals, values))
    if (!value && formal.kind == Formal::Kind::Required)
      reject("{0} is missing the argument '{1}'", spell(), formal.name);
  return values;
}

} // namespace ridge::frontend
