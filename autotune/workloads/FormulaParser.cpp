// Reads a formula with the parser of kernels, and keeps the part of its tree that a formula may
// use.

#include "autotune/workloads/Formula.h"

#include "lib/core/TextFile.h"
#include "lib/frontend/syntax/Parser.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::tuner {

using frontend::Node;
using frontend::Operator;
using frontend::Token;
using Kind = Formula::Kind;

static constexpr size_t kMaxLength = 1000;
/// A chained comparison copies its middle operand, so nested chains grow exponentially.
static constexpr int kMaxNodes = 100'000;

namespace {

struct Conversion {
  int numNodes = 0;
  /// The middles of chained comparisons, by their slots.
  std::map<size_t, const Node *> middles;
};

} // namespace

static Formula convert(const Node &node, const std::string &file, Conversion &state) {
  Formula formula{Kind::Operator, {file, node.position.line, node.position.column}};
  if (++state.numNodes > kMaxNodes)
    throw formula.error("too many chained comparisons; join them with 'and'");
  auto finish = [&](Kind kind, llvm::StringRef text, llvm::ArrayRef<const Node *> operands) {
    formula.kind = kind;
    formula.text = text.rtrim();
    for (const Node *operand : operands)
      formula.operands.push_back(convert(*operand, file, state));
    return std::move(formula);
  };
  auto getName = [](const Node &name) {
    auto trim = [](llvm::StringRef part) { return part.rtrim(); };
    return llvm::join(llvm::map_range(getDottedName(name), trim), ".");
  };

  if (std::string name = getName(node); !name.empty())
    return finish(Kind::Name, name, {});
  switch (node.kind) {
  case Node::Kind::Literal: {
    const auto *string = node.literal.getIf<std::string>();
    formula.literal = string ? typeOrString(*string) : node.literal;
    return finish(Kind::Literal, "", {});
  }
  case Node::Kind::Tuple:
    return finish(Kind::Tuple, "", node.children);
  case Node::Kind::Subscript:
    return finish(Kind::Operator, "[]", node.children);
  case Node::Kind::Conditional:
    return finish(Kind::Operator, "if", node.children);
  case Node::Kind::Call:
    return finish(Kind::Call, getName(node[0]), llvm::ArrayRef(node.children).drop_front());
  case Node::Kind::Unary:
  case Node::Kind::Binary:
  case Node::Kind::Logical:
    if (node.op == Operator::Invert || node.op == Operator::MatrixMultiply)
      break;
    // A sign is a subtraction from zero, or an addition to it.
    if (node.op == Operator::Negate || node.op == Operator::Plus)
      formula.operands.push_back({.location = formula.location, .literal = {int64_t{0}}});
    return finish(Kind::Operator, spelling(node.op), node.children);
  case Node::Kind::Saved:
    state.middles[node.slot] = &node[0];
    return convert(node[0], file, state);
  case Node::Kind::Recalled:
    // A formula has no side effects, so it may evaluate the middle of a chain twice.
    return convert(*state.middles.at(node.slot), file, state);
  default:
    break;
  }
  throw formula.error("a formula cannot use this part of Python");
}

Formula Formula::parse(llvm::StringRef source, SourceLocation start) {
  if (source.size() > kMaxLength)
    throw Error(start, llvm::formatv("a formula can have at most {0} characters", kMaxLength));
  // The source has no text of its own, so that an error quotes the line of the workload.
  frontend::Source file("", start);
  std::string text = normaliseText(source);
  try {
    std::vector<Token> list = tokeniseExpression(file, text, {start.line, start.column});
    // A workload may name a value as Python names a keyword, such as `lambda`. A trailing space
    // hides those from the parser.
    std::deque<std::string> names;
    for (Token &token : list)
      if (token.kind == Token::Kind::Name &&
          !llvm::is_contained({"and", "or", "not", "in", "if", "else"}, token.text))
        token.text = names.emplace_back(token.text.str() + " ");

    frontend::TokenStream tokens(file, list);
    if (list.size() == 1 || findOperator(list.end()[-2].text, Operator::Add, Operator::Invert))
      throw file.error(list.back().position, "expected a value");
    frontend::Tree tree;
    const Node &root = parseExpressions(tokens, tree);
    if (!tokens.at(Token::Kind::End))
      throw file.error(tokens.peek().position, "unexpected '" + tokens.peek().text.rtrim() + "'");
    Conversion state;
    return convert(root, start.file, state);
  } catch (const CompilationError &error) {
    // The mistake is in the workload, not in the kernel.
    throw Error(error.message());
  }
}

} // namespace ridge::tuner
