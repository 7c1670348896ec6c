#include "lib/frontend/syntax/Parser.h"

#include "lib/frontend/Limits.h"
#include "lib/frontend/syntax/Strings.h"

#include "llvm/Support/SaveAndRestore.h"

namespace ridge::frontend {

using llvm::StringRef;
using enum Node::Kind;
using Nodes = llvm::SmallVector<const Node *>;

/// How tightly an arithmetic operator binds; the higher, the tighter.
static constexpr std::pair<Operator, int> kPrecedences[] = {
    {Operator::BitOr, 1},       {Operator::BitXor, 2},     {Operator::BitAnd, 3},
    {Operator::ShiftLeft, 4},   {Operator::ShiftRight, 4}, {Operator::Add, 5},
    {Operator::Subtract, 5},    {Operator::Multiply, 6},   {Operator::Divide, 6},
    {Operator::FloorDivide, 6}, {Operator::Modulo, 6},     {Operator::MatrixMultiply, 6}};

/// Why a kernel cannot run the statement that starts with `keyword`, or "" if it can.
static StringRef whyUnsupported(StringRef keyword) {
  return llvm::StringSwitch<StringRef>(keyword)
      .Case("break", "'break' is not supported in a kernel; use a while loop whose condition "
                     "includes the reason to stop")
      .Case("continue", "'continue' is not supported in a kernel; put the rest of the loop's body "
                        "under an 'if'")
      .Case("raise", "'raise' is not supported in a kernel; use tl.static_assert or "
                     "tl.device_assert")
      .Cases({"try", "except", "finally"}, "'try' is not supported in a kernel")
      .Case("with", "'with' is not supported in a kernel")
      .Case("del", "'del' is not supported in a kernel")
      .Case("async", "'async' is not supported in a kernel")
      .Case("class", "'class' is not supported in a kernel")
      .Cases({"def", "@"}, "a nested 'def' is not supported in a kernel; move it out and "
                           "decorate it with @triton.jit")
      .Cases({"import", "from"}, "'import' is not supported in a kernel; move it out")
      .Cases({"global", "nonlocal"}, "a kernel cannot assign to globals")
      .Default("");
}

namespace {
class Parser {
public:
  Parser(TokenStream &tokens, Tree &tree, unsigned nesting = 0)
      : tokens(tokens), tree(tree), nesting(nesting) {}

  const Node *parseExpressions() { return parseList(&Parser::parseItem); }
  const Node *parseSimpleStatement();
  const Node *parseBlock();
  std::vector<ParameterSyntax> parseParameters();

private:
  using Rule = const Node *(Parser::*)();

  Position here() const { return tokens.peek().position; }
  Node *make(Node::Kind kind, Position position, llvm::ArrayRef<const Node *> children = {});
  Node *make(Node::Kind kind, Position position, Operator op,
             llvm::ArrayRef<const Node *> children);
  Node *makeText(Node::Kind kind, Position position, StringRef text,
                 llvm::ArrayRef<const Node *> children = {});
  const Node *makeLiteral(Position position, Constant value);
  const Node *makeName(Position position, StringRef text);
  llvm::SaveAndRestore<unsigned> descend();

  bool atExpression() const;
  const Node *parseList(Rule parseOne);
  const Node *parseItem();
  const Node *parseTarget();
  const Node *parseExpression();
  const Node *parseLogical(Operator op);
  const Node *parseNegation();
  std::optional<Operator> acceptComparison();
  const Node *parseComparison();
  const Node *parseArithmetic(int weakest = 0);
  const Node *parseUnary();
  const Node *parsePostfix();
  const Node *parseArgument();
  const Node *parseCall(const Node *callee);
  const Node *parseIndex();
  const Node *parseComprehension(const Node *item);
  const Node *parseBracketed(StringRef closing);
  const Node *parseBraced();
  const Node *parseStrings();
  const Node *parseName();
  const Node *parseAtom();

  const Node *parseAssignment();
  const Node *parseIf();
  const Node *parseWhile(Position start);
  const Node *parseLoop();
  void parseLine(Nodes &statements);
  void parseStatement(Nodes &statements);

  TokenStream &tokens;
  Tree &tree;
  unsigned nesting;
};
} // namespace

Node *Parser::make(Node::Kind kind, Position position, llvm::ArrayRef<const Node *> children) {
  Node &node = tree.nodes.emplace_back(Node{kind, position, {children.begin(), children.end()}});
  for (const Node *child : children)
    node.height = std::max(node.height, child ? child->height + 1 : 1);
  if (node.height > kMaxSyntaxHeight)
    throw tokens.source().error(position, "this chains more than " + llvm::Twine(kMaxSyntaxHeight) +
                                              " operations; split it into several statements");
  return &node;
}

Node *Parser::make(Node::Kind kind, Position position, Operator op,
                   llvm::ArrayRef<const Node *> children) {
  Node *node = make(kind, position, children);
  node->op = op;
  return node;
}

const Node *Parser::makeLiteral(Position position, Constant value) {
  Node *node = make(Literal, position);
  node->literal = std::move(value);
  return node;
}

Node *Parser::makeText(Node::Kind kind, Position position, StringRef text,
                       llvm::ArrayRef<const Node *> children) {
  Node *node = make(kind, position, children);
  node->text = text;
  return node;
}

const Node *Parser::makeName(Position position, StringRef text) {
  auto [entry, isNew] = tree.slots.try_emplace(text, tree.names.size());
  if (isNew)
    tree.names.push_back(text);
  Node *name = makeText(Name, position, text);
  name->slot = entry->second;
  return name;
}

llvm::SaveAndRestore<unsigned> Parser::descend() {
  if (nesting >= kMaxSyntaxNesting)
    throw tokens.source().error(here(), "this is nested more than " +
                                            llvm::Twine(kMaxSyntaxNesting) + " levels deep");
  return {nesting, nesting + 1};
}

//===----------------------------------------------------------------------===//
// Expressions, from the loosest binding to the tightest
//===----------------------------------------------------------------------===//

bool Parser::atExpression() const {
  return tokens.atIdentifier() || tokens.at(Token::Kind::Number) ||
         tokens.at(Token::Kind::String) ||
         tokens.atAny(
             {"(", "[", "{", "-", "+", "~", "*", "...", "not", "lambda", "None", "True", "False"});
}

const Node *Parser::parseList(Rule parseOne) {
  Position start = here();
  Nodes items = {(this->*parseOne)()};
  if (!tokens.at(","))
    return items[0];
  while (tokens.accept(",") &&
         (atExpression() || (parseOne == &Parser::parseIndex && tokens.at(":"))))
    items.push_back((this->*parseOne)());
  return make(Tuple, start, items);
}

const Node *Parser::parseItem() {
  Position start = here();
  return tokens.accept("*") ? make(Starred, start, {parseArithmetic()}) : parseExpression();
}

/// The variable of a `for`, which must not swallow the `in` after it.
const Node *Parser::parseTarget() { return tokens.at("*") ? parseItem() : parseArithmetic(); }

const Node *Parser::parseExpression() {
  auto level = descend();
  Position start = here();
  if (tokens.accept("lambda")) {
    tokens.skipTo({":"});
    tokens.expect(":");
    parseExpression();
    return makeText(Unsupported, start,
                    "'lambda' is not supported in a kernel; define a function with @triton.jit");
  }
  const Node *value = parseLogical(Operator::Or);
  if (value->kind == Name && tokens.accept(":="))
    return make(Assign, start, {parseExpression(), value});
  if (!tokens.at("if"))
    return value;
  Position position = tokens.take().position;
  const Node *condition = parseLogical(Operator::Or);
  tokens.expect("else");
  return make(Conditional, position, {condition, value, parseExpression()});
}

const Node *Parser::parseLogical(Operator op) {
  auto parseOperand = [&] {
    return op == Operator::Or ? parseLogical(Operator::And) : parseNegation();
  };
  const Node *left = parseOperand();
  while (tokens.at(spelling(op))) {
    Position position = tokens.take().position;
    left = make(Logical, position, op, {left, parseOperand()});
  }
  return left;
}

const Node *Parser::parseNegation() {
  if (!tokens.at("not"))
    return parseComparison();
  auto level = descend();
  Position position = tokens.take().position;
  return make(Unary, position, Operator::Not, {parseNegation()});
}

std::optional<Operator> Parser::acceptComparison() {
  if (tokens.accept("is"))
    return tokens.accept("not") ? Operator::IsNot : Operator::Is;
  if (tokens.accept("not")) {
    tokens.expect("in");
    return Operator::NotIn;
  }
  std::optional<Operator> op = findOperator(tokens.peek().text, Operator::Less, Operator::In);
  if (op)
    tokens.take();
  return op;
}

/// `a < b < c` becomes `a < b and b < c`, in which `b` is evaluated once.
const Node *Parser::parseComparison() {
  const Node *left = parseArithmetic(), *chain = nullptr;
  Position position = here();
  for (std::optional<Operator> op = acceptComparison(), next; op; op = next) {
    const Node *right = parseArithmetic();
    Position current = std::exchange(position, here());
    Node *recalled = nullptr;
    if ((next = acceptComparison())) {
      Node *saved = make(Saved, right->position, {right});
      recalled = make(Recalled, right->position);
      saved->slot = recalled->slot = tree.nodes.size();
      right = saved;
    }
    const Node *link = make(Binary, current, *op, {std::exchange(left, recalled), right});
    chain = chain ? make(Logical, current, Operator::And, {chain, link}) : link;
  }
  return chain ? chain : left;
}

const Node *Parser::parseArithmetic(int weakest) {
  const Node *left = parseUnary();
  while (true) {
    const auto *entry = llvm::find_if(kPrecedences, [&](const auto &candidate) {
      return candidate.second >= weakest && tokens.at(spelling(candidate.first));
    });
    if (entry == std::end(kPrecedences))
      return left;
    Position position = tokens.take().position;
    left = make(Binary, position, entry->first, {left, parseArithmetic(entry->second + 1)});
  }
}

const Node *Parser::parseUnary() {
  if (auto op = findOperator(tokens.peek().text, Operator::Negate, Operator::Invert)) {
    auto level = descend();
    Position position = tokens.take().position;
    return make(Unary, position, *op, {parseUnary()});
  }
  const Node *base = parsePostfix();
  if (!tokens.at("**"))
    return base;
  auto level = descend();
  Position position = tokens.take().position;
  return make(Binary, position, Operator::Power, {base, parseUnary()});
}

const Node *Parser::parsePostfix() {
  const Node *value = parseAtom();
  for (bool isDottedName = value->kind == Name;; isDottedName &= value->kind == Attribute) {
    Position position = here();
    if (tokens.accept(".")) {
      const Token &name = tokens.expectIdentifier();
      value =
          makeText(Attribute, isDottedName ? value->position : name.position, name.text, {value});
    } else if (tokens.accept("(")) {
      value = parseCall(value);
    } else if (tokens.accept("[")) {
      value = make(Subscript, position, {value, parseList(&Parser::parseIndex)});
      tokens.expect("]");
    } else {
      return value;
    }
  }
}

const Node *Parser::parseArgument() {
  Position start = here();
  if (tokens.accept("**")) {
    parseExpression();
    return makeText(Unsupported, start, "'**' arguments are not supported in a kernel");
  }
  if (!tokens.atIdentifier() || tokens.peek(1).text != "=") {
    const Node *value = parseItem();
    return tokens.at("for") ? parseComprehension(value) : value;
  }
  StringRef name = tokens.take().text;
  tokens.take();
  return makeText(Keyword, start, name, {parseExpression()});
}

const Node *Parser::parseCall(const Node *callee) {
  auto level = descend();
  Nodes children = {callee};
  while (!tokens.at(")")) {
    const Node *argument = parseArgument();
    if (children.back()->kind == Keyword && argument->kind != Keyword &&
        argument->kind != Unsupported)
      throw tokens.source().error(argument->position,
                                  "a positional argument cannot follow a keyword argument");
    children.push_back(argument);
    if (!tokens.accept(",") && !tokens.at(")"))
      tokens.failExpecting("',' or ')'");
  }
  tokens.take();
  return make(Call, callee->position, children);
}

const Node *Parser::parseIndex() {
  Position position = here();
  auto parseBound = [&] { return atExpression() ? parseExpression() : nullptr; };
  const Node *start = tokens.at(":") ? nullptr : parseExpression();
  if (!tokens.accept(":"))
    return start;
  const Node *stop = parseBound();
  return make(Slice, position, {start, stop, tokens.accept(":") ? parseBound() : nullptr});
}

const Node *Parser::parseComprehension(const Node *item) {
  Position position = tokens.take().position;
  const Node *target = parseList(&Parser::parseTarget);
  tokens.expect("in");
  const Node *sequence = parseLogical(Operator::Or);
  const Node *condition = tokens.accept("if") ? parseLogical(Operator::Or) : nullptr;
  if (!tokens.atAny({"for", "if"}))
    return make(Comprehension, position, {item, target, sequence, condition});
  tokens.skipTo({")", "]"});
  return makeText(Unsupported, position,
                  "a comprehension in a kernel can have one 'for' and one 'if'");
}

const Node *Parser::parseBracketed(StringRef closing) {
  auto level = descend();
  Position start = tokens.take().position;
  Nodes items;
  bool isTuple = closing == "]" || tokens.at(closing);
  while (!tokens.at(closing)) {
    items.push_back(parseItem());
    if (items.size() == 1 && tokens.at("for")) {
      items[0] = parseComprehension(items[0]);
      isTuple = false;
      break;
    }
    if (!tokens.accept(","))
      break;
    isTuple = true;
  }
  tokens.expect(closing);
  return isTuple ? make(Tuple, start, items) : items[0];
}

/// A dict, or a set, which becomes a dict of its items and None.
const Node *Parser::parseBraced() {
  auto level = descend();
  Position start = tokens.take().position;
  Nodes entries;
  while (!tokens.atAny({"}", "*", "**"})) {
    const Node *key = parseItem();
    const Node *value = tokens.accept(":") ? parseExpression() : makeLiteral(start, {});
    entries.push_back(make(Tuple, key->position, {key, value}));
    if (!tokens.accept(","))
      break;
  }
  if (tokens.accept("}"))
    return make(Dictionary, start, entries);
  tokens.skipTo({"}"});
  tokens.expect("}");
  return makeText(Unsupported, start, "a dict or a set in a kernel must list its items one by one");
}

const Node *Parser::parseStrings() {
  Position start = here();
  Nodes pieces;
  std::string text;
  while (tokens.at(Token::Kind::String)) {
    const Token &token = tokens.take();
    for (const StringPiece &piece : readString(token.text)) {
      text += piece.text;
      if (piece.field.empty())
        continue;
      pieces.push_back(makeLiteral(start, {std::exchange(text, "")}));
      Position position = token.position;
      if (!token.text.contains('\n'))
        position.column += piece.field.data() - token.text.data();
      std::vector<Token> field = tokeniseExpression(tokens.source(), piece.field, position);
      TokenStream fieldTokens(tokens.source(), field);
      const Node *value = Parser(fieldTokens, tree, nesting).parseExpressions();
      pieces.push_back(makeText(Field, position, piece.format, {value}));
    }
  }
  pieces.push_back(makeLiteral(start, {std::move(text)}));
  return pieces.size() == 1 ? pieces[0] : make(FormattedString, start, pieces);
}

const Node *Parser::parseName() {
  const Token &token = tokens.expectIdentifier();
  return makeName(token.position, token.text);
}

const Node *Parser::parseAtom() {
  Position start = here();
  if (tokens.atIdentifier())
    return parseName();
  if (tokens.at(Token::Kind::Number) || tokens.atAny({"None", "True", "False"})) {
    StringRef text = tokens.take().text;
    if (std::optional<Constant> value = parseConstant(text))
      return makeLiteral(start, std::move(*value));
    throw tokens.source().error(start, "'" + text + "' is not a float or a 64-bit integer");
  }
  if (tokens.at(Token::Kind::String))
    return parseStrings();
  if (tokens.atAny({"(", "["}))
    return parseBracketed(tokens.at("(") ? ")" : "]");
  if (tokens.accept("..."))
    return makeText(Unsupported, start,
                    "'...' is not supported in a kernel; write ':' for each axis");
  if (tokens.atAny({"yield", "await"})) {
    tokens.skipTo({")", ";"});
    return makeText(Unsupported, start, "'yield' and 'await' are not supported in a kernel");
  }
  if (!tokens.at("{"))
    tokens.failExpecting("an expression");
  return parseBraced();
}

//===----------------------------------------------------------------------===//
// Statements
//===----------------------------------------------------------------------===//

/// Also parses an expression on its own. `a += b` becomes `a = a + b`.
const Node *Parser::parseAssignment() {
  Position start = here();
  const Node *first = parseExpressions();
  if (tokens.accept(":")) {
    const Node *annotation = parseExpression();
    return tokens.accept("=")
               ? make(AnnotatedAssign, start, {parseExpressions(), first, annotation})
               : make(Block, start);
  }
  if (StringRef symbol = tokens.peek().text; symbol.consume_back("="))
    if (auto op = findOperator(symbol, Operator::Add, Operator::BitXor)) {
      Position position = tokens.take().position;
      return make(Assign, start, {make(Binary, position, *op, {first, parseExpressions()}), first});
    }
  Nodes sides = {first};
  while (tokens.accept("="))
    sides.push_back(parseExpressions());
  if (sides.size() == 1)
    return first;
  std::rotate(sides.begin(), sides.end() - 1, sides.end());
  return make(Assign, start, sides);
}

const Node *Parser::parseSimpleStatement() {
  Position start = here();
  if (tokens.accept("pass") || tokens.accept("..."))
    return make(Block, start);
  if (tokens.accept("return"))
    return make(Return, start, {tokens.atStatementEnd() ? nullptr : parseExpressions()});
  if (tokens.accept("assert"))
    return make(Assert, start,
                {parseExpression(), tokens.accept(",") ? parseExpression() : nullptr});
  StringRef reason = whyUnsupported(tokens.peek().text);
  if (reason.empty())
    return parseAssignment();
  tokens.skipTo({";"});
  return makeText(Unsupported, start, reason);
}

const Node *Parser::parseIf() {
  auto level = descend();
  Position start = tokens.take().position;
  const Node *condition = parseExpression(), *body = parseBlock();
  if (tokens.at("elif"))
    return make(If, start, {condition, body, parseIf()});
  return make(If, start,
              {condition, body, tokens.accept("else") ? parseBlock() : make(Block, start)});
}

/// What a condition assigns with `:=` must reach the body and the code after the loop. So such a
/// condition is evaluated before the loop and again at the end of the body.
const Node *Parser::parseWhile(Position start) {
  const Node *condition = parseExpression(), *body = parseBlock();
  bool assigns = false;
  forEachAssignedName(*condition, [&](const Node &) { assigns = true; });
  if (!assigns)
    return make(While, start, {condition, body});
  auto negate = [&](const Node *operand) { return make(Unary, start, Operator::Not, {operand}); };
  const Node *flag = makeName(start, "the condition");
  const Node *test = make(Assign, start, {negate(negate(condition)), flag});
  return make(Block, start, {test, make(While, start, {flag, make(Block, start, {body, test})})});
}

const Node *Parser::parseLoop() {
  auto level = descend();
  Position start = here();
  const Node *loop = nullptr;
  if (tokens.take().text == "while") {
    loop = parseWhile(start);
  } else {
    const Node *target = parseList(&Parser::parseTarget);
    tokens.expect("in");
    loop = make(For, start, {parseExpressions(), target, parseBlock()});
  }
  // Without `break`, the `else` of a loop always runs.
  return tokens.accept("else") ? make(Block, start, {loop, parseBlock()}) : loop;
}

void Parser::parseLine(Nodes &statements) {
  do
    statements.push_back(parseSimpleStatement());
  while (tokens.accept(";") && !tokens.at(Token::Kind::Newline));
  if (!tokens.accept(Token::Kind::Newline))
    tokens.failExpecting("the end of the line");
}

void Parser::parseStatement(Nodes &statements) {
  if (tokens.at("if"))
    return statements.push_back(parseIf());
  if (tokens.atAny({"for", "while"}))
    return statements.push_back(parseLoop());

  StringRef reason = whyUnsupported(tokens.peek().text);
  if (tokens.at("match") && tokens.atBlockHeader())
    reason = "'match' is not supported in a kernel; use 'if' and 'elif'";
  if (reason.empty())
    return parseLine(statements);
  statements.push_back(makeText(Unsupported, here(), reason));
  do
    tokens.skipLineAndBlock();
  while (tokens.at("else"));
}

const Node *Parser::parseBlock() {
  Position start = here();
  tokens.expect(":");
  Nodes statements;
  if (!tokens.accept(Token::Kind::Newline))
    parseLine(statements);
  else if (!tokens.accept(Token::Kind::Indent))
    tokens.failExpecting("an indented block");
  else
    while (!tokens.accept(Token::Kind::Dedent))
      parseStatement(statements);
  return make(Block, start, statements);
}

std::vector<ParameterSyntax> Parser::parseParameters() {
  std::vector<ParameterSyntax> parameters;
  tokens.expect("(");
  while (!tokens.accept(")")) {
    if (tokens.at("**"))
      throw tokens.source().error(here(),
                                  "a jit function cannot take **kwargs; name each parameter");
    bool isStarred = tokens.accept("*");
    if (isStarred ? tokens.atIdentifier() : !tokens.accept("/")) {
      const Node *name = parseName();
      if (llvm::any_of(parameters, [&](auto &other) { return other.name->slot == name->slot; }))
        throw tokens.source().error(name->position,
                                    "two parameters are named '" + name->text + "'");
      parameters.push_back({name, tokens.accept(":") ? parseExpression() : nullptr,
                            tokens.accept("=") ? parseExpression() : nullptr, isStarred});
    }
    if (!tokens.accept(",") && !tokens.at(")"))
      tokens.failExpecting("',' or ')'");
  }
  if (tokens.accept("->"))
    parseExpression();
  return parameters;
}

FunctionSyntax parseFunction(TokenStream &tokens) {
  FunctionSyntax function;
  const Token &first = tokens.peek();
  tokens.expect("def");
  const Token &name = tokens.expectIdentifier();
  function.name = name.text;
  function.position = name.position;
  Parser parser(tokens, function.tree);
  function.parameters = parser.parseParameters();
  function.body = parser.parseBlock();
  function.text = StringRef(first.text.data(), tokens.peek().text.data() - first.text.data());
  return function;
}

const Node &parseSimpleStatement(TokenStream &tokens, Tree &tree) {
  return *Parser(tokens, tree).parseSimpleStatement();
}

const Node &parseExpressions(TokenStream &tokens, Tree &tree) {
  return *Parser(tokens, tree).parseExpressions();
}

} // namespace ridge::frontend
