#include "lib/frontend/ParsedFunction.h"

#include "lib/frontend/Platform.h"
#include "lib/frontend/PythonObjects.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Evaluator.h"
#include "lib/frontend/syntax/Parser.h"

#include "llvm/ADT/UniqueVector.h"
#include "llvm/Support/BLAKE3.h"

namespace ridge::frontend {

using llvm::ArrayRef;
using llvm::StringRef;

/// Follows a dotted name for as long as it leads through modules, and leaves the rest in `name`.
static std::optional<Constant> followName(const Namespace &globals, ArrayRef<StringRef> &name) {
  std::optional<Constant> value = globals.lookup(name.consume_front());
  while (!name.empty() && getHost<Namespace>(value))
    value = getHost<Namespace>(value)->lookup(name.consume_front());
  return value;
}

//===----------------------------------------------------------------------===//
// Parsing
//===----------------------------------------------------------------------===//

ParsedFunction::Decorator ParsedFunction::identifyDecorator(ArrayRef<StringRef> name,
                                                            const Namespace &globals) {
  if (name.empty())
    return Decorator::None;
  StringRef last = name.back();
  std::optional<Constant> value = followName(globals, name);
  if (const auto *library = getHost<LibraryName>(value))
    last = name.empty() ? StringRef(library->path).rsplit('.').second : last;
  else if (value || name.size() != 1)
    return Decorator::None;
  return llvm::StringSwitch<Decorator>(last)
      .Case("jit", Decorator::Jit)
      .Cases({"constexpr_function", "constexpr", "builtin", "extern"}, Decorator::ConstexprFunction)
      .Cases({"aggregate", "_aggregate"}, Decorator::Aggregate)
      .Default(Decorator::None);
}

ParsedFunction::Decorator ParsedFunction::readDecorators(TokenStream &tokens,
                                                         const Namespace &globals) {
  Decorator found = Decorator::None;
  while (tokens.accept("@")) {
    if (tokens.atIdentifier())
      found = std::max(found, identifyDecorator(tokens.expectDottedName(), globals));
    tokens.skipLineAndBlock();
  }
  return found;
}

ParsedFunction::ParsedFunction(std::shared_ptr<const Source> source, TokenStream &tokens,
                               std::shared_ptr<const Namespace> globals, Decorator decorator)
    : ownSource(std::move(source)), ownGlobals(std::move(globals)),
      ownSyntax(parseFunction(tokens)), decorator(decorator), ownName(ownSyntax.name),
      ownLocation(ownSource->locate(ownSyntax.position)), globalSlots(ownSyntax.tree.names.size()) {
  if (const auto *live = dynamic_cast<const LiveNamespace *>(ownGlobals.get())) {
    reminder = live->resultReminder;
    this->decorator = live->isConstexprFunction ? Decorator::ConstexprFunction : decorator;
  }
  llvm::BitVector assigned(globalSlots.size());
  for (const ParameterSyntax &parameter : ownSyntax.parameters) {
    ownParameters.push_back(readParameter(parameter));
    assigned.set(parameter.name->slot);
  }
  findGlobals(*ownSyntax.body, assigned);
}

Parameter ParsedFunction::readParameter(const ParameterSyntax &syntax) {
  auto evaluate = [&](const Node &node) {
    return evaluateConstant(node, {source(), ownSyntax.tree, globals()});
  };
  Parameter parameter{.name = syntax.name->text.str()};
  Declaration declaration;
  const auto *live = dynamic_cast<const LiveNamespace *>(&globals());
  if (live && live->declarations.contains(parameter.name)) {
    declaration = live->declarations.at(parameter.name);
  } else {
    if (syntax.defaultValue)
      declaration.defaultValue = evaluate(*syntax.defaultValue);
    if (syntax.annotation)
      declaration.annotation = {getAnnotationText(*syntax.annotation).str()};
  }
  parameter.defaultValue = declaration.defaultValue;

  // An annotation may be text, and need not be defined: Python may never evaluate it.
  Constant meaning = declaration.annotation;
  constPointers.push_back(false);
  if (const auto *spelt = declaration.annotation.getIf<std::string>()) {
    if (*spelt == "float" || *spelt == "bool")
      meaning = {*spelt == "float" ? ElementType::F32 : ElementType::I1};
    else if (syntax.annotation && syntax.annotation->kind != Node::Kind::Literal)
      meaning = evaluate(*syntax.annotation);
    if (!meaning.getIf<ElementType>())
      meaning = parseConstant(*spelt).value_or(meaning);
    parameter.isConstexpr =
        StringRef(*spelt).ends_with("constexpr") || meaning.str() == "tl.constexpr";
    constPointers[ownParameters.size()] = StringRef("." + *spelt).ends_with(".const");
  }
  if (const auto *type = meaning.getIf<ElementType>())
    parameter.annotatedType = *type;
  return parameter;
}

/// Visits children in the order in which they run: a value before the targets that receive it.
void ParsedFunction::findGlobals(const Node &node, llvm::BitVector &assigned) {
  using enum Node::Kind;
  if (llvm::SmallVector<StringRef> name = getDottedName(node); !name.empty()) {
    unsigned slot = ownSyntax.tree.slots.lookup(name.front());
    if (!assigned.test(slot) || globalSlots.test(slot)) {
      globalSlots.set(slot);
      dottedNames.push_back(std::move(name));
    }
    return;
  }
  for (auto [index, child] : llvm::enumerate(node.children)) {
    bool isTarget = node.kind == Assign
                        ? index > 0
                        : index == 1 && (node.kind == AnnotatedAssign || node.kind == For);
    if (isTarget)
      forEachTargetName(*child, [&](const Node &name) { assigned.set(name.slot); });
    else if (child)
      findGlobals(*child, assigned);
  }
}

std::string ParsedFunction::describe() const {
  return source().isLibrary() ? source().file() + "." + name() : name();
}

std::shared_ptr<const JitFunction> JitFunction::parse(std::string text, SourceLocation start,
                                                      std::shared_ptr<const Namespace> globals) {
  auto source = std::make_shared<const Source>(std::move(text), std::move(start));
  std::vector<Token> list = tokenise(*source);
  TokenStream tokens(*source, list);
  ParsedFunction::Decorator decorator = ParsedFunction::readDecorators(tokens, *globals);
  return std::make_shared<ParsedFunction>(source, tokens, std::move(globals), decorator);
}

std::string NamedTuple::describe() const {
  std::vector<std::string> parts;
  for (auto [field, item] : llvm::zip_equal(fields, items))
    parts.push_back(field + "=" + item.str());
  return (aggregate == Constant{} ? "" : aggregate.str()) + "(" + llvm::join(parts, ", ") + ")";
}

//===----------------------------------------------------------------------===//
// Fingerprints
//===----------------------------------------------------------------------===//

/// The pairs of a dict, which may hold functions. Nothing for other constants.
static std::optional<Constant> getEntries(const Constant &constant) {
  if (getHost<LibraryName>(constant))
    return std::nullopt;
  Object object = toObject(constant);
  const auto *entries = object.getItems(Aggregate::Kind::Dictionary);
  return entries ? std::optional(toConstant(Object::ofTuple(*entries))) : std::nullopt;
}

namespace {
/// Functions are numbered as they are met and digested in that order, which copes with recursion.
class Digest {
public:
  void add(StringRef text) {
    hash.update(std::to_string(text.size()) + ":");
    hash.update(text);
  }

  void add(const ParsedFunction &function) {
    add("#" + std::to_string(functions.insert(&function) - 1));
  }

  void add(const std::optional<Constant> &constant) {
    if (const auto *function = getHost<ParsedFunction>(constant)) {
      keptAlive.push_back(*constant);
      add(*function);
    } else if (const auto *items = constant ? constant->getIf<Constant::Tuple>() : nullptr) {
      add("(" + std::to_string(items->size()));
      for (const Constant &item : *items)
        add(item);
    } else if (const auto *named = getHost<NamedTuple>(constant)) {
      add(llvm::join(named->fields, "="));
      add(Constant{named->items});
      add(named->aggregate);
    } else if (const auto *holder = getHost<Namespace>(constant)) {
      keptAlive.push_back(*constant);
      add(*holder);
    } else if (std::optional<Constant> entries = constant ? getEntries(*constant) : std::nullopt) {
      add("dict");
      add(entries);
    } else {
      add(constant ? constant->str() : "");
    }
  }

  /// For a module or a class that is passed around whole, so that any member may be read.
  void add(const Namespace &holder) {
    auto [number, isNew] = holderNumbers.try_emplace(&holder, holderNumbers.size());
    add(holder.describe() + "#" + std::to_string(number->second));
    if (!isNew)
      return;
    for (const std::string &name : holder.names()) {
      add(name);
      add(holder.lookup(name));
    }
  }

  /// Valid after `finish`.
  bool namesNumWarps = false;

  std::string finish() {
    for (unsigned number = 1; number <= functions.size(); ++number)
      addDefinition(*functions[number]);
    return llvm::toHex(hash.final<16>(), /*LowerCase=*/true);
  }

private:
  void addDefinition(const ParsedFunction &function) {
    add(function.isConstexprFunction() ? "constexpr" : "jit");
    add(function.syntax().text.rtrim());
    add(function.resultReminder() ? "must use" : "");
    for (auto [index, parameter] : llvm::enumerate(function.parameters())) {
      add(parameter.isConstexpr            ? "constexpr"
          : parameter.annotatedType        ? toString(*parameter.annotatedType)
          : function.isConstPointer(index) ? "const"
                                           : "");
      add(parameter.defaultValue);
    }
    for (ArrayRef<StringRef> name : function.globalNames()) {
      std::optional<Constant> value = followName(function.globals(), name);
      add(value);
      if (const auto *library = getHost<LibraryName>(value)) {
        StringRef last = name.empty() ? StringRef(library->path).rsplit('.').second : name.back();
        namesNumWarps |= last == "num_warps" || last == "num_threads";
      }
    }
  }

  llvm::BLAKE3 hash;
  /// Numbered from 1.
  llvm::UniqueVector<const ParsedFunction *> functions;
  llvm::DenseMap<const Namespace *, size_t> holderNumbers;
  std::vector<Constant> keptAlive;
};
} // namespace

std::string ParsedFunction::fingerprint() const {
  Digest digest;
  digest.add(*this);
  return digest.finish();
}

bool mayAskNumWarps(const JitFunction &kernel) {
  Digest digest;
  digest.add(dynamic_cast<const ParsedFunction &>(kernel));
  digest.finish();
  return digest.namesNumWarps;
}

std::string fingerprint(const Constant &constant) {
  Digest digest;
  digest.add(constant);
  return digest.finish();
}

} // namespace ridge::frontend
