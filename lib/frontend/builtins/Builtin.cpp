#include "lib/frontend/builtins/Builtin.h"

#include "lib/frontend/evaluator/Evaluator.h"

namespace ridge::frontend {

using llvm::StringRef;

Call::Call(Evaluator &evaluator, const Builtin &builtin, Arguments arguments)
    : evaluator(evaluator), builtin(builtin),
      values(bindArguments(builtin.name, builtin.formals, std::move(arguments))) {}

TileBuilder &Call::tiles() { return evaluator.tiles(); }

const Object &Call::operator[](StringRef parameter) const {
  static const Object kNone;
  for (auto [formal, value] : llvm::zip_equal(builtin.formals, values))
    if (formal.name == parameter && value)
      return *value;
  return kNone;
}

std::string Call::role(StringRef parameter) const {
  return "the '" + parameter.str() + "' of " + name();
}

void Call::rejectArgument(StringRef parameter, const llvm::Twine &expected) const {
  reject("{0} must be {1}, not {2}", role(parameter), expected.str(),
         (*this)[parameter].describe());
}

Tensor Call::tensor(StringRef parameter) {
  const Object &value = (*this)[parameter];
  if (!value.is<Tensor>() && !value.isNumber())
    rejectArgument(parameter, "a tensor or a number");
  return tiles().materialise(value);
}

llvm::ArrayRef<Object> Call::items(StringRef parameter) const {
  const Object &value = (*this)[parameter];
  const auto *items = value.getItems();
  if (!items)
    return value;
  return items->size() == 1 && items->front().getItems() ? *items->front().getItems() : *items;
}

int64_t Call::integer(StringRef parameter) const {
  return requireInteger((*this)[parameter], "the '" + parameter + "' of " + name());
}

Shape Call::integers(StringRef parameter) const {
  Shape numbers;
  for (const Object &item : items(parameter))
    numbers.push_back(requireInteger(item, "each number in the '" + parameter + "' of " + name()));
  return numbers;
}

bool Call::flag(StringRef parameter) const {
  return requireTruth((*this)[parameter], "the '" + parameter + "' of " + name());
}

std::string Call::text(StringRef parameter) const {
  const Object &value = (*this)[parameter];
  if (has(parameter) && !value.is<std::string>() && !value.getItems(Aggregate::Kind::Text))
    rejectArgument(parameter, "a string");
  return has(parameter) ? value.str() : "";
}

size_t Call::choice(StringRef parameter, llvm::ArrayRef<StringRef> options) const {
  std::string given = text(parameter);
  const StringRef *option =
      llvm::find_if(options, [&](StringRef each) { return each.equals_insensitive(given); });
  if (option == options.end() && !given.empty())
    rejectArgument(parameter, "one of '" + llvm::join(options, "', '") + "'");
  return given.empty() ? 0 : option - options.begin();
}

DType Call::type(StringRef parameter) const {
  const Object &value = (*this)[parameter];
  const auto *block = value.getItems(Aggregate::Kind::BlockType);
  const auto *type = (block ? block->front() : value).getIf<DType>();
  if (!type)
    rejectArgument(parameter, "a type such as tl.float32");
  return *type;
}

unsigned Call::axis(StringRef parameter, size_t rank) const {
  int64_t axis = integer(parameter), size = rank;
  if (axis < -size || axis >= size)
    reject("axis {0} is out of range for a tensor with {1} {2}", axis, rank,
           rank == 1 ? "axis" : "axes");
  return axis < 0 ? axis + size : axis;
}

void Registry::addFunction(const llvm::Twine &name, StringRef formals,
                           std::function<Object(Call &)> run) {
  std::string path = name.str();
  Builtin &builtin =
      builtins.emplace_back(Builtin{StringRef(path).ltrim('.').str(), {}, std::move(run)});
  for (StringRef formal : llvm::split(formals, ' ')) {
    Formal::Kind kind = formal.consume_back("?")     ? Formal::Kind::Optional
                        : formal.consume_front("**") ? Formal::Kind::Keywords
                        : formal.consume_front("*")  ? Formal::Kind::Variadic
                                                     : Formal::Kind::Required;
    if (!formal.empty())
      builtin.formals.push_back({formal, kind});
  }
  add(path, &builtin);
}

} // namespace ridge::frontend
