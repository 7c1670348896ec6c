#include "lib/frontend/syntax/Literals.h"

#include "lib/frontend/syntax/Parser.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

namespace ridge {

using frontend::Node;
using llvm::StringRef;

/// Throws `Error` for an expression that is no literal.
static Constant readLiteral(const Node &node) {
  if (node.kind == Node::Kind::Literal)
    return node.literal;
  if (node.kind == Node::Kind::Tuple) {
    auto items = llvm::map_range(llvm::make_pointee_range(node.children), readLiteral);
    return {Constant::Tuple(items.begin(), items.end())};
  }
  std::string word = node.kind == Node::Kind::Unary
                         ? spelling(node.op).str() + readLiteral(node[0]).str()
                         : llvm::join(getDottedName(node), ".");
  if (std::optional<Constant> constant = parseConstant(word))
    return *constant;
  throw Error("not a literal");
}

std::optional<Constant> parseLiteral(StringRef text) {
  std::optional<Constant> word = parseConstant(text);
  if (word || !llvm::json::isUTF8(text))
    return word;
  try {
    frontend::Source source("", {});
    std::vector<frontend::Token> list = tokeniseExpression(source, text, {});
    frontend::TokenStream tokens(source, list);
    frontend::Tree tree;
    Constant literal = readLiteral(parseExpressions(tokens, tree));
    return tokens.at(frontend::Token::Kind::End) ? std::optional(literal) : std::nullopt;
  } catch (const Error &) {
    return std::nullopt;
  }
}

static ArgumentSpec parseEntry(StringRef entry, size_t position) {
  auto fail = [&](const std::string &cause) {
    return Error(llvm::formatv("signature entry {0} ('{1}'): {2}", position, entry, cause).str());
  };

  auto [name, hint] = entry.split(':');
  bool isPointer = name.consume_front("*");
  name = name.trim();
  std::optional<ElementType> type = parseElementType(name);
  if (!type) {
    if (std::optional<Constant> constant = parseLiteral(entry))
      return ArgumentSpec::ofConstant(std::move(*constant));
    std::vector<std::string> names;
    for (ElementType known : allElementTypes())
      names.push_back(toString(known).str());
    throw fail(llvm::formatv("expected a type ({0}), a pointer to one such as *fp16, or a Python "
                             "literal{1}",
                             llvm::join(names, ", "), suggestName(name, names)));
  }

  ArgumentSpec spec{isPointer ? ArgumentSpec::Kind::Pointer : ArgumentSpec::Kind::Scalar, *type};
  if (!entry.contains(':'))
    return spec;
  hint = hint.trim();
  if (hint != "16" && hint != "1")
    throw fail("the hint must be :16 (a multiple of 16) or :1 (equal to 1)");
  if (!isPointer && isFloat(*type))
    throw fail("a float takes no hint");
  if (hint == "1" && isPointer)
    throw fail("only an integer can be fixed to 1");
  spec.isMultipleOf16 = true;
  return hint == "1" ? ArgumentSpec::ofInteger(1) : spec;
}

Signature parseSignature(StringRef text) {
  Signature signature;
  for (StringRef entry : splitAtCommas(text))
    signature.push_back(parseEntry(entry, signature.size() + 1));
  return signature;
}

} // namespace ridge
