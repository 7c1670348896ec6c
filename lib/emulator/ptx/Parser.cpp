#include "lib/emulator/ptx/Parser.h"

#include "lib/emulator/ptx/Lexer.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <bit>

namespace ridge::emulator::ptx {
namespace {

using Kind = Token::Kind;
using llvm::StringRef;

/// Deeper brackets than any real operand has; the limit keeps the parser's stack small.
constexpr unsigned kMaxNesting = 16;
constexpr uint64_t kMaxVariableBytes = uint64_t{1} << 32;

std::optional<Literal> readLiteral(StringRef text) {
  uint64_t bits = 0;
  if (text.size() == 10 && text.starts_with_insensitive("0f") &&
      llvm::to_integer(text.drop_front(2), bits, 16))
    return Literal{Literal::Kind::Single, bits};
  if (text.size() == 18 && text.starts_with_insensitive("0d") &&
      llvm::to_integer(text.drop_front(2), bits, 16))
    return Literal{Literal::Kind::Double, bits};
  if (llvm::to_integer(text.rtrim('U'), bits))
    return Literal{Literal::Kind::Integer, bits};
  if (double value = 0; text.find_first_of(".eE") != StringRef::npos && llvm::to_float(text, value))
    return Literal{Literal::Kind::Double, std::bit_cast<uint64_t>(value)};
  return std::nullopt;
}

Literal negate(Literal literal) {
  if (literal.kind == Literal::Kind::Integer)
    return {literal.kind, -literal.bits};
  const FloatFormat &format = literal.kind == Literal::Kind::Single ? kSingle : kDouble;
  return {literal.kind, literal.bits ^ format.signBit()};
}

/// Undoes `\\`, `\"` and the octal escapes that LLVM writes for other bytes.
std::string unquote(StringRef text) {
  std::string result;
  for (text = text.drop_front().drop_back(); !text.empty(); text = text.drop_front()) {
    uint8_t code = 0;
    if (text.consume_front("\\") && text.size() >= 3 &&
        llvm::to_integer(text.take_front(3), code, 8))
      text = text.drop_front(2);
    else
      code = text.front();
    result += static_cast<char>(code);
  }
  return result;
}

class Parser {
public:
  explicit Parser(File &file) : file(file), lexer(file) {}

  void parseFile() {
    parseHeader();
    while (lexer.peek().kind != Kind::End)
      parseTopLevel();
  }

private:
  void parseHeader() {
    lexer.expect(".version");
    lexer.expect(Kind::Number, "a version");
    lexer.expect(".target");
    StringRef target = lexer.expect(Kind::Word, "a target such as sm_80"), rest = target;
    if (!rest.consume_front("sm_") || rest.consumeInteger(10, file.computeCapability))
      file.reject(target, "unknown target '" + target + "'");
    file.isArchitectureSpecific = rest == "a";
    while (lexer.takeIf(","))
      lexer.expect(Kind::Word, "a target option");
    if (!lexer.takeIf(".address_size") || !lexer.takeIf("64"))
      lexer.rejectNext("'.address_size 64'");
  }

  void parseTopLevel() {
    if (parseAnnotation())
      return;
    if (lexer.takeIf(".section"))
      return skipPast("}");
    bool isExternal = lexer.takeIf(".extern");
    while (lexer.takeIf(".visible") || lexer.takeIf(".weak") || lexer.takeIf(".common"))
      continue;
    if (lexer.peek().text == ".entry" || lexer.peek().text == ".func")
      return parseFunction();
    if (!llvm::is_contained({".global", ".const", ".shared"}, lexer.peek().text))
      lexer.rejectNext("a function or a variable");
    parseVariables(file.variables, isExternal);
  }

  /// The directives that only describe the code.
  bool parseAnnotation() {
    if (lexer.takeIf(".pragma")) {
      skipPast(";");
      return true;
    }
    if (lexer.takeIf(".file")) {
      unsigned index = parseCount();
      file.sourceFiles[index] = unquote(lexer.expect(Kind::String, "a file name"));
    } else if (lexer.takeIf(".loc")) {
      origin = {parseCount(), parseCount(), parseCount()};
    } else {
      return false;
    }
    while (lexer.continuesLine())
      lexer.take();
    return true;
  }

  void skipPast(StringRef end) {
    while (lexer.peek().kind != Kind::End && lexer.peek().text != end)
      lexer.take();
    lexer.expect(end);
  }

  /// Calls `parseItem` for each item of a comma-separated list, then takes `close`.
  void parseListUntil(StringRef close, llvm::function_ref<void()> parseItem) {
    if (lexer.takeIf(close))
      return;
    do
      parseItem();
    while (lexer.takeIf(","));
    lexer.expect(close);
  }

  Literal parseLiteral() {
    bool isNegative = lexer.takeIf("-");
    StringRef text = lexer.expect(Kind::Number, "a number");
    std::optional<Literal> literal = readLiteral(text);
    if (!literal)
      file.reject(text, "malformed number '" + text + "'");
    return isNegative ? negate(*literal) : *literal;
  }

  uint64_t parseInteger() {
    StringRef text = lexer.peek().text;
    Literal literal = parseLiteral();
    if (literal.kind != Literal::Kind::Integer)
      file.reject(text, "expected an integer");
    return literal.bits;
  }

  uint32_t parseCount() {
    StringRef text = lexer.peek().text;
    uint64_t count = parseInteger();
    if (!llvm::isUInt<32>(count))
      file.reject(text, "this number is out of range");
    return count;
  }

  int64_t parseOffset() {
    uint64_t offset = 0;
    while (lexer.takeIf("+") || lexer.peek().text == "-")
      offset += parseInteger();
    return offset;
  }

  Operand parseOperand(unsigned depth = 0) {
    if (depth > kMaxNesting)
      lexer.rejectNext("fewer nested brackets");
    if (lexer.takeIf("{"))
      return parseGroup(Operand::Kind::Vector, "}", depth);
    if (lexer.takeIf("("))
      return parseGroup(Operand::Kind::List, ")", depth);
    if (lexer.takeIf("["))
      return parseGroup(Operand::Kind::Address, "]", depth);

    Operand operand;
    operand.name = lexer.peek().text;
    if (lexer.peek().kind == Kind::Number || operand.name == "-") {
      operand.kind = Operand::Kind::Number;
      operand.number = parseLiteral();
      operand.number.bits += parseOffset();
      return operand;
    }
    operand.isNegated = lexer.takeIf("!");
    operand.name = lexer.expect(Kind::Word, "an operand");
    // Variables with initialisers live at their generic addresses.
    if (operand.name == "generic" && lexer.takeIf("(")) {
      operand.name = lexer.expect(Kind::Word, "a variable");
      lexer.expect(")");
    }
    operand.offset = parseOffset();
    if (!lexer.takeIf("|"))
      return operand;
    return {.kind = Operand::Kind::Pair,
            .name = operand.name,
            .elements = {operand, parseOperand(depth + 1)}};
  }

  Operand parseGroup(Operand::Kind kind, StringRef close, unsigned depth) {
    Operand group{.kind = kind, .name = lexer.peek().text};
    parseListUntil(close, [&] { group.elements.push_back(parseOperand(depth + 1)); });
    return group;
  }

  /// Everything in a declaration before the name.
  Variable parseVariableType() {
    Variable variable;
    std::optional<Space> space = parseSpace(lexer.peek().text.substr(1));
    if (lexer.peek().kind != Kind::Directive || !space)
      lexer.rejectNext("a state space");
    lexer.take();
    variable.space = *space;

    unsigned count = 1;
    bool describesPointee = false;
    while (lexer.peek().kind == Kind::Directive) {
      StringRef text = lexer.take().text, word = text.drop_front();
      if (word == "align") {
        unsigned alignment = parseCount();
        if (!llvm::isPowerOf2_32(alignment))
          file.reject(text, "an alignment must be a power of two");
        variable.alignment = describesPointee ? variable.alignment : alignment;
      } else if (word == "ptr" || (describesPointee && parseSpace(word))) {
        describesPointee = true;
      } else if ((word == "v2" || word == "v4") && *space != Space::Register) {
        count = word[1] - '0';
      } else if (std::optional<Type> type = Type::parse(word)) {
        variable.type = *type;
      } else {
        file.reject(text, "unsupported '" + text + "' in a declaration");
      }
    }
    if (variable.type.bits < (*space == Space::Register ? 1 : 8))
      lexer.rejectNext("a type");
    variable.bytes = variable.type.bytes() * count;
    variable.alignment = std::max<unsigned>(variable.alignment, variable.bytes);
    return variable;
  }

  static void flatten(const Operand &operand, std::vector<Operand> &values) {
    if (operand.kind != Operand::Kind::Vector)
      values.push_back(operand);
    else
      for (const Operand &element : operand.elements)
        flatten(element, values);
  }

  /// Completes `variable` with a name, dimensions and an initialiser, and declares it.
  StringRef parseDeclarator(Variable variable, llvm::StringMap<Variable> &variables) {
    StringRef name = variable.name = lexer.expect(Kind::Word, "a name");
    if (variable.space == Space::Register && lexer.takeIf("<")) {
      variable.numRegisters = parseCount();
      lexer.expect(">");
    }
    while (lexer.takeIf("[")) {
      variable.bytes *= lexer.peek().text == "]" ? 0 : parseCount();
      if (variable.bytes > kMaxVariableBytes)
        file.reject(name, "'" + name + "' is too large");
      lexer.expect("]");
    }
    if (lexer.takeIf("="))
      flatten(parseOperand(), variable.initialiser);
    uint64_t initialisedBytes = variable.initialiser.size() * variable.type.bytes();
    if (variable.bytes == 0)
      variable.bytes = initialisedBytes;
    if (initialisedBytes > variable.bytes)
      file.reject(name, "'" + name + "' has more initial values than elements");

    // `%r<8>` and a plain `%r` are different names.
    std::string key = name.str() + (variable.numRegisters ? "<>" : "");
    if (!variables.try_emplace(key, std::move(variable)).second)
      file.reject(name, "'" + name + "' is declared twice");
    return name;
  }

  void parseVariables(llvm::StringMap<Variable> &variables, bool isExternal) {
    Variable variable = parseVariableType();
    variable.isExternal = isExternal;
    parseListUntil(";", [&] { parseDeclarator(variable, variables); });
  }

  void parseParameters(Function &function, std::vector<StringRef> &names) {
    if (!lexer.takeIf("("))
      return;
    parseListUntil(")", [&] {
      names.push_back(parseDeclarator(parseVariableType(), function.scopes[0].variables));
    });
  }

  std::array<uint32_t, 3> parseDimensions() {
    std::array<uint32_t, 3> size = {parseCount(), 1, 1};
    for (unsigned axis = 1; axis < 3 && lexer.takeIf(","); ++axis)
      size[axis] = parseCount();
    return size;
  }

  void parseFunctionAttribute(Function &function) {
    if (parseAnnotation())
      return;
    StringRef name = lexer.take().text;
    if (name == ".reqntid") {
      function.requiredBlock = parseDimensions();
    } else if (name == ".maxntid") {
      auto [x, y, z] = parseDimensions();
      function.maxThreads = uint64_t{x} * y * z;
    } else if (name == ".maxnreg") {
      function.maxRegisters = parseCount();
    } else if (name == ".minnctapersm" || name == ".maxclusterrank") {
      parseCount();
    } else if (name == ".reqnctapercluster") {
      function.requiredCluster = parseDimensions();
    } else if (name == ".explicitcluster") {
      function.isExplicitCluster = true;
    } else if (name != ".noreturn") {
      file.reject(name, "unknown directive '" + name + "'");
    }
  }

  void parseFunction() {
    Function function;
    function.isEntry = lexer.take().text == ".entry";
    function.scopes.emplace_back();
    parseParameters(function, function.results);
    function.name = lexer.expect(Kind::Word, "a function's name");
    parseParameters(function, function.parameters);
    while (lexer.peek().kind == Kind::Directive)
      parseFunctionAttribute(function);
    function.isDefined = !lexer.takeIf(";");
    if (function.isDefined)
      parseBody(function);

    std::optional<unsigned> earlier = file.findFunction(function.name);
    if (!earlier)
      file.functions.push_back(std::move(function));
    else if (!file.functions[*earlier].isDefined)
      file.functions[*earlier] = std::move(function);
    else if (function.isDefined)
      file.reject(function.name, "'" + function.name + "' is defined twice");
  }

  void parseBody(Function &function) {
    origin = {};
    lexer.expect("{");
    for (std::optional<unsigned> scope = 0; scope;) {
      if (lexer.takeIf("{")) {
        function.scopes.push_back({scope});
        scope = function.scopes.size() - 1;
      } else if (lexer.takeIf("}")) {
        scope = function.scopes[*scope].parent;
      } else if (lexer.peek().kind != Kind::Directive) {
        parseStatement(function, *scope);
      } else if (!parseAnnotation()) {
        parseVariables(function.scopes[*scope].variables, lexer.takeIf(".extern"));
      }
    }
    // Control that reaches the closing brace returns.
    StringRef end = lexer.textSince(function.name).take_back();
    function.body.push_back({.text = end, .spelling = "ret", .origin = origin});
  }

  void parseLabel(StringRef name, Scope &scope, unsigned nextStatement) {
    if (lexer.takeIf(".callprototype") || lexer.takeIf(".calltargets"))
      return skipPast(";");
    if (lexer.takeIf(".branchtargets"))
      return parseListUntil(
          ";", [&] { scope.branchTargets[name].push_back(lexer.expect(Kind::Word, "a label")); });
    if (!scope.labels.try_emplace(name, nextStatement).second)
      file.reject(name, "the label '" + name + "' is defined twice");
  }

  void parseStatement(Function &function, unsigned scope) {
    if (lexer.takeIf(";"))
      return;
    Statement statement{.origin = origin, .scope = scope};
    if (lexer.takeIf("@"))
      statement.guard = parseOperand();
    statement.spelling = lexer.expect(Kind::Word, "an instruction");
    if (!statement.guard && lexer.takeIf(":"))
      return parseLabel(statement.spelling, function.scopes[scope], function.body.size());
    parseListUntil(";", [&] { statement.operands.push_back(parseOperand()); });
    statement.text = lexer.textSince(statement.spelling);
    function.body.push_back(std::move(statement));
  }

  File &file;
  Lexer lexer;
  DebugLocation origin;
};

} // namespace

std::unique_ptr<const File> parse(std::string text, std::string name) {
  auto file = std::make_unique<File>(File{std::move(name), std::move(text)});
  Parser(*file).parseFile();
  return file;
}

} // namespace ridge::emulator::ptx
