#include "lib/frontend/KernelFile.h"

#include "lib/core/TextFile.h"
#include "lib/frontend/Limits.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Classes.h"
#include "lib/frontend/evaluator/Evaluator.h"
#include "lib/frontend/syntax/Parser.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Path.h"

namespace ridge::frontend {

using llvm::ArrayRef;
using llvm::StringRef;
using Decorator = ParsedFunction::Decorator;

template <typename T>
static std::shared_ptr<const T> borrow(const T &object) {
  return {std::shared_ptr<const T>(), &object};
}

static Constant importName(ArrayRef<StringRef> path) {
  bool isKnown = llvm::is_contained({"triton", "ridge", "math"}, path.front());
  // Libraries for which Triton is optional re-export it: `from vllm.triton_utils import tl,
  // triton`.
  if (!isKnown && path.size() > 1 && (path.back() == "triton" || path.back() == "tl"))
    return {
        std::make_shared<const LibraryName>(path.back() == "tl" ? "triton.language" : "triton")};
  if (!isKnown)
    return makeUnusable("imported from '" + path.front() + "', and only this file is read");
  llvm::SmallVector<StringRef> parts(path);
  parts.front() = path.front() == "math" ? "math" : "triton";
  return {std::make_shared<const LibraryName>(llvm::join(parts, "."))};
}

/// Whether it makes no difference which of the two a kernel gets. Fallback imports, such as
/// `libdevice.tanh` and `tl.math.tanh`, mean the same.
static bool areInterchangeable(const Constant &a, const Constant &b) {
  const auto *first = getHost<LibraryName>(a), *second = getHost<LibraryName>(b);
  if (first && second)
    return StringRef(first->path).rsplit('.').second == StringRef(second->path).rsplit('.').second;
  return a == b;
}

/// Whether `fallback` only fills in for `code` where Triton is missing, as `triton = None` does.
static bool isPlaceholderFor(const Constant &fallback, const Constant &code) {
  return (getHost<LibraryName>(code) || getHost<JitFunction>(code)) &&
         (fallback == Constant{} || getHost<UnusableObject>(fallback));
}

std::optional<Constant> StaticNamespace::lookup(StringRef name) const {
  auto entry = members.find(name);
  return entry == members.end() ? std::nullopt : std::optional(entry->second);
}

std::vector<std::string> StaticNamespace::names() const {
  std::vector<std::string> sorted(members.keys().begin(), members.keys().end());
  llvm::sort(sorted);
  return sorted;
}

namespace {
/// An `@aggregate` class, in the form that evaluator/Classes.h describes.
struct AggregateClass final : StaticNamespace {
  std::string describe() const override { return "class '" + name + "'"; }

  void addField(StringRef field, StringRef kind) {
    size_t index = llvm::find(fields, Constant{field.str()}) - fields.begin();
    if (index == fields.size()) {
      fields.push_back({field.str()});
      kinds.emplace_back();
    }
    kinds[index] = {kind.str()};
  }

  std::string name;
  Constant::Tuple fields, kinds;
};
} // namespace

class KernelFile::Reader {
public:
  Reader(KernelFile &file, std::shared_ptr<const Source> source)
      : file(file), source(std::move(source)), list(tokenise(*this->source)),
        tokens(*this->source, list) {}

  void readFile() {
    while (!tokens.at(Token::Kind::End))
      readStatement(Runs::Once);
  }

private:
  /// Whether Python would run a statement.
  enum class Runs : uint8_t { Once, Perhaps, Repeatedly, Never };

  void bind(StringRef name, Constant value, Runs runs) {
    auto [entry, isNew] = file.members.try_emplace(name, value);
    Constant &current = entry->second;
    // If only one branch binds a name, a kernel that uses the name must mean that binding.
    if (runs == Runs::Once || (runs == Runs::Perhaps && isNew) ||
        (current != ambiguous && isPlaceholderFor(current, value)))
      current = std::move(value);
    else if (runs == Runs::Repeatedly ||
             !(areInterchangeable(current, value) || isPlaceholderFor(value, current)))
      current = ambiguous;
  }

  Constant evaluate(const Node &node, const Tree &tree) {
    return evaluateConstant(node, {*source, tree, file}, &allowance);
  }

  void bindTarget(const Node &target, const Constant &value, Runs runs) {
    const auto *items = value.getIf<Constant::Tuple>();
    if (target.kind == Node::Kind::Name)
      bind(target.text, value, runs);
    else if (target.kind == Node::Kind::Tuple && items && items->size() == target.children.size())
      for (auto [part, item] : llvm::zip_equal(target.children, *items))
        bindTarget(*part, item, runs);
    else
      forEachTargetName(target, [&](const Node &name) { bind(name.text, notConstant(), runs); });
  }

  static Constant notConstant() { return makeUnusable("not a constant"); }

  void readImport(Runs runs) {
    do {
      llvm::SmallVector<StringRef> path = tokens.expectDottedName();
      if (tokens.accept("as"))
        bind(tokens.expectIdentifier().text, importName(path), runs);
      else
        bind(path.front(), importName(path.front()), runs);
    } while (tokens.accept(","));
  }

  void importAll(ArrayRef<StringRef> path, Runs runs) {
    Constant module = importName(path);
    if (const auto *library = getHost<LibraryName>(module))
      for (const std::string &name : listLibrary(library->path))
        bind(name, {std::make_shared<const LibraryName>(library->path + "." + name)}, runs);
  }

  void readFromImport(Runs runs) {
    llvm::SmallVector<StringRef> path;
    if (tokens.atIdentifier())
      path = tokens.expectDottedName();
    else
      path = {"."};
    tokens.skipTo({"import"});
    tokens.expect("import");
    if (tokens.accept("*"))
      return importAll(path, runs);
    bool isBracketed = tokens.accept("(");
    while (tokens.atIdentifier()) {
      path.push_back(tokens.take().text);
      bind(tokens.accept("as") ? tokens.expectIdentifier().text : path.back(), importName(path),
           runs);
      path.pop_back();
      tokens.accept(",");
    }
    if (isBracketed)
      tokens.expect(")");
  }

  Constant define(TokenStream &definition, Decorator decorator) {
    return {borrow(file.ownFunctions.emplace_back(source, definition, borrow(file), decorator))};
  }

  /// The value of `triton.jit(f)` for a plain function `f`, if `node` is or wraps that call.
  std::optional<Constant> readJitCall(const Node &node) {
    if (node.kind != Node::Kind::Call || node.children.size() < 2)
      return std::nullopt;
    Decorator decorator = ParsedFunction::identifyDecorator(getDottedName(node[0]), file);
    auto plain = plainFunctions.find(node[1].text);
    if (decorator == Decorator::None || node[1].kind != Node::Kind::Name ||
        plain == plainFunctions.end())
      return readJitCall(node[1]);
    TokenStream definition = plain->second;
    return define(definition, decorator);
  }

  void readAssignment(Runs runs) {
    Tree tree;
    const Node *statement = nullptr;
    TokenStream ahead = tokens;
    try {
      statement = &parseSimpleStatement(ahead, tree);
    } catch (const CompilationError &) {
      // It may well be Python that no kernel needs, such as a complex number.
      if (tokens.atIdentifier() && tokens.peek(1).text.ends_with("="))
        bind(tokens.peek().text, notConstant(), runs);
      return;
    }
    ArrayRef<const Node *> targets = statement->children;
    if (statement->kind == Node::Kind::AnnotatedAssign)
      targets = targets.drop_back();
    else if (statement->kind != Node::Kind::Assign)
      return;
    const Node &value = *targets.consume_front();
    std::optional<Constant> function = readJitCall(value);
    Constant constant = function ? *function : evaluate(value, tree);
    for (const Node *target : targets)
      bindTarget(*target, constant, runs);
  }

  void readLine(Runs runs) {
    do {
      if (tokens.accept("import"))
        readImport(runs);
      else if (tokens.accept("from"))
        readFromImport(runs);
      else
        readAssignment(runs);
      tokens.skipTo({";"});
    } while (tokens.accept(";"));
    tokens.take();
  }

  /// Skips what remains of a header such as `with x:`, and reads the statements under it.
  void readBlock(Runs runs) {
    if (runs == Runs::Never || depth >= kMaxSyntaxNesting)
      return tokens.skipLineAndBlock();
    tokens.skipTo({":"});
    tokens.expect(":");
    if (!tokens.accept(Token::Kind::Newline))
      return readLine(runs);
    if (!tokens.accept(Token::Kind::Indent))
      tokens.failExpecting("an indented block");
    ++depth;
    while (!tokens.accept(Token::Kind::Dedent))
      readStatement(runs);
    --depth;
  }

  std::optional<bool> peekCondition() {
    Tree tree;
    TokenStream ahead = tokens;
    try {
      return evaluateCondition(parseExpressions(ahead, tree), {*source, tree, file}, &allowance);
    } catch (const CompilationError &) {
      return std::nullopt;
    }
  }

  void readIf(Runs runs) {
    do {
      std::optional<bool> holds = peekCondition();
      if (!holds)
        runs = std::max(runs, Runs::Perhaps);
      readBlock(holds == false ? Runs::Never : runs);
      if (holds == true)
        runs = Runs::Never;
    } while (tokens.accept("elif"));
    if (tokens.accept("else"))
      readBlock(runs);
  }

  /// Reads a method, a field or a constant, and skips anything else.
  void readMember(AggregateClass &type) {
    if (tokens.atAny({"@", "def"})) {
      Decorator decorator = ParsedFunction::readDecorators(tokens, file);
      const ParsedFunction &method = file.methods.emplace_back(
          source, tokens, borrow(file),
          decorator == Decorator::Jit ? decorator : Decorator::ConstexprFunction);
      type.members[method.name() == "__init__" ? kAggregateInit.str() : method.name()] = {
          borrow(method)};
      return;
    }
    if (tokens.atIdentifier()) {
      Tree tree;
      StringRef name = tokens.take().text;
      if (tokens.accept(":"))
        type.addField(name, getAnnotationText(parseExpressions(tokens, tree)));
      if (tokens.accept("="))
        type.members[name] = evaluate(parseExpressions(tokens, tree), tree);
    }
    tokens.skipLineAndBlock();
  }

  Constant readAggregate() {
    auto type = std::make_shared<AggregateClass>();
    tokens.expect("class");
    StringRef name = tokens.expectIdentifier().text;
    if (tokens.accept("(") && !tokens.accept(")")) {
      std::optional<Constant> parent = file.lookup(tokens.peek().text);
      if (!getHost<AggregateClass>(parent) || tokens.peek(1).text != ")") {
        tokens.skipLineAndBlock();
        return makeUnusable("a class whose base is not one aggregate of this file");
      }
      *type = *getHost<AggregateClass>(parent);
      tokens.take();
      tokens.take();
    }
    type->name = name;
    type->members[kAggregateInit] = {};
    tokens.expect(":");
    if (!tokens.accept(Token::Kind::Newline))
      readMember(*type);
    else if (tokens.accept(Token::Kind::Indent))
      while (!tokens.accept(Token::Kind::Dedent))
        readMember(*type);
    type->members[kAggregateFields] = {type->fields};
    type->members[kAggregateKinds] = {type->kinds};
    return {std::move(type)};
  }

  void readDefinition(Runs runs) {
    Decorator decorator = ParsedFunction::readDecorators(tokens, file);
    tokens.accept("async");
    StringRef name = tokens.peek(1).text;
    if (decorator == Decorator::Aggregate)
      return bind(name, readAggregate(), runs);
    if (decorator != Decorator::None)
      return bind(name, define(tokens, decorator), runs);
    if (tokens.at("def"))
      plainFunctions.insert_or_assign(name, tokens);
    bind(name, makeUnusable(tokens.at("def") ? "a function without @triton.jit" : "a class"), runs);
    tokens.skipLineAndBlock();
  }

  void readStatement(Runs runs) {
    if (tokens.at(Token::Kind::Indent))
      tokens.failExpecting("a statement");
    if (tokens.accept("if"))
      readIf(runs);
    else if (tokens.atAny({"@", "def", "class", "async"}))
      readDefinition(runs);
    else if (tokens.atAny({"try", "else", "finally", "with"}))
      readBlock(runs);
    else if (tokens.atAny({"for", "while"}))
      readLoop();
    else if (tokens.at("except") || (tokens.atAny({"match", "case"}) && tokens.atBlockHeader()))
      readBlock(std::max(runs, Runs::Perhaps));
    else
      readLine(runs);
  }

  void readLoop() {
    if (tokens.accept("for"))
      for (TokenStream ahead = tokens; !ahead.at("in") && !ahead.atStatementEnd(); ahead.take())
        if (ahead.atIdentifier())
          bind(ahead.peek().text, notConstant(), Runs::Once);
    readBlock(Runs::Repeatedly);
  }

  KernelFile &file;
  std::shared_ptr<const Source> source;
  std::vector<Token> list;
  TokenStream tokens;
  llvm::StringMap<TokenStream> plainFunctions;
  const Constant ambiguous = makeUnusable("set in a way that only running the file would tell");
  Allowance allowance;
  unsigned depth = 0;
};

KernelFile::KernelFile(std::shared_ptr<const Source> source) : path(source->file()) {
  members["__name__"] = {llvm::sys::path::stem(path).str()};
  Reader(*this, std::move(source)).readFile();
}

std::vector<std::shared_ptr<const JitFunction>> parseKernelFile(std::string text,
                                                                const std::string &path) {
  auto file = std::make_shared<const KernelFile>(
      std::make_shared<const Source>(std::move(text), SourceLocation{path, 1}));
  std::vector<std::shared_ptr<const JitFunction>> functions;
  for (const ParsedFunction &function : file->functions())
    if (!function.isConstexprFunction())
      functions.emplace_back(file, &function);
  return functions;
}

std::vector<std::shared_ptr<const JitFunction>>
findEntryPoints(ArrayRef<std::shared_ptr<const JitFunction>> functions) {
  llvm::StringSet<> passedOver;
  for (const std::shared_ptr<const JitFunction> &function : functions) {
    const auto &caller = static_cast<const ParsedFunction &>(*function);
    for (ArrayRef<StringRef> name : caller.globalNames())
      if (const auto *callee = getHost<JitFunction>(caller.globals().lookup(name.front())))
        if (callee->name() != caller.name())
          passedOver.insert(callee->name());
  }
  std::vector<std::shared_ptr<const JitFunction>> entries;
  for (const std::shared_ptr<const JitFunction> &function : llvm::reverse(functions))
    if (passedOver.insert(function->name()).second)
      entries.push_back(function);
  std::ranges::reverse(entries);
  return entries;
}

std::vector<std::shared_ptr<const JitFunction>> readKernelFile(const std::string &path) {
  return parseKernelFile(readTextFile(path, "file", kMaxSourceBytes), path);
}

} // namespace ridge::frontend
