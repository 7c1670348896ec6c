#include "lib/frontend/evaluator/Arguments.h"

#include "lib/frontend/ParsedFunction.h"

namespace ridge::frontend {

static llvm::SmallVector<std::string> getNames(llvm::ArrayRef<Formal> formals) {
  return llvm::map_to_vector(formals, [](const Formal &formal) { return formal.name.str(); });
}

llvm::SmallVector<Formal> getFormals(const ParsedFunction &function) {
  llvm::SmallVector<Formal> formals;
  for (auto [parameter, syntax] :
       llvm::zip_equal(function.parameters(), function.syntax().parameters))
    formals.push_back({parameter.name, syntax.isVariadic        ? Formal::Kind::Variadic
                                       : parameter.defaultValue ? Formal::Kind::Optional
                                                                : Formal::Kind::Required});
  return formals;
}

/// Triton numbers the parameters of libdevice: `arg0`, `arg1`, ...
static const Formal *findFormal(llvm::StringRef callee, llvm::ArrayRef<Formal> formals,
                                llvm::StringRef name) {
  size_t index = 0;
  if (callee.starts_with("libdevice.") && name.starts_with("arg") &&
      !name.drop_front(3).getAsInteger(10, index)) {
    // Those that begin with an underscore are bound by the library itself.
    formals = formals.drop_while([](const Formal &each) { return each.name.starts_with("_"); });
    return formals.begin() + std::min(index, formals.size());
  }
  return llvm::find_if(formals, [&](const Formal &each) {
    return each.name == name || each.kind == Formal::Kind::Keywords;
  });
}

std::vector<std::optional<Object>>
bindArguments(llvm::StringRef callee, llvm::ArrayRef<Formal> formals, Arguments arguments) {
  auto spell = [&] { return callee.str() + "(" + llvm::join(getNames(formals), ", ") + ")"; };
  std::vector<std::optional<Object>> values(formals.size());
  auto next = arguments.positional.begin(), end = arguments.positional.end();
  for (auto [formal, value] : llvm::zip_equal(formals, values))
    if (formal.kind == Formal::Kind::Variadic)
      value = Object::ofTuple({std::exchange(next, end), end});
    else if (formal.kind == Formal::Kind::Keywords)
      value = Object::ofTuple({});
    else if (next != end)
      value = std::move(*next++);
  if (next != end)
    reject("{0} takes at most {1} arguments, not {2}", spell(), formals.size(),
           arguments.positional.size());

  for (auto &[name, value] : arguments.keywords) {
    const Formal *formal = findFormal(callee, formals, name);
    // Functions that are written as Triton's builtins pass its code generator on.
    if (formal == formals.end() &&
        llvm::is_contained({"_semantic", "_builder", "_generator"}, name))
      continue;
    if (formal == formals.end())
      reject("{0} has no parameter '{1}'{2}", spell(), name, suggestName(name, getNames(formals)));
    std::optional<Object> &slot = values[formal - formals.begin()];
    if (formal->kind == Formal::Kind::Keywords) {
      slot->getIf<Aggregate>()->fields.push_back(name.str());
      slot->getIf<Aggregate>()->items.push_back(std::move(value));
      continue;
    }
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
