#include "lib/frontend/syntax/TokenStream.h"

#include "llvm/ADT/StringSet.h"

namespace ridge::frontend {

using llvm::StringRef;

const Token &TokenStream::take() {
  const Token &token = peek();
  rest = rest.drop_front(rest.size() > 1);
  return token;
}

bool TokenStream::atAny(std::initializer_list<StringRef> texts) const {
  return llvm::is_contained(texts, peek().text);
}

bool TokenStream::atIdentifier() const {
  static const llvm::StringSet<> kKeywords = {
      "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
      "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
      "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
      "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};
  return at(Token::Kind::Name) && !kKeywords.contains(peek().text);
}

bool TokenStream::atBlockHeader() const {
  TokenStream ahead = *this;
  ahead.skipTo({});
  return ahead.peek(1).kind == Token::Kind::Indent;
}

void TokenStream::expect(StringRef text) {
  if (!accept(text))
    failExpecting("'" + text + "'");
}

const Token &TokenStream::expectIdentifier() {
  if (!atIdentifier())
    failExpecting("a name");
  return take();
}

llvm::SmallVector<StringRef> TokenStream::expectDottedName() {
  llvm::SmallVector<StringRef> parts;
  do
    parts.push_back(expectIdentifier().text);
  while (accept("."));
  return parts;
}

static std::string describe(const Token &token) {
  switch (token.kind) {
  case Token::Kind::String:
    return "a string";
  case Token::Kind::Newline:
    return "the end of the line";
  case Token::Kind::Indent:
    return "an indented line";
  case Token::Kind::Dedent:
    return "the end of the block";
  case Token::Kind::End:
    return "the end of the source";
  default:
    return "'" + token.text.rtrim().str() + "'";
  }
}

void TokenStream::failExpecting(const llvm::Twine &what) const {
  throw origin->error(peek().position,
                      "invalid syntax: expected " + what + " but found " + describe(peek()));
}

void TokenStream::skipTo(std::initializer_list<StringRef> stops) {
  for (int depth = 0; !at(Token::Kind::Newline) && !at(Token::Kind::End); take()) {
    if (depth == 0 && atAny(stops))
      return;
    depth = std::max(0, depth + atAny({"(", "[", "{"}) - atAny({")", "]", "}"}));
  }
}

void TokenStream::skipLineAndBlock() {
  skipTo({});
  take();
  for (int depth = 0; depth > 0 || at(Token::Kind::Indent); take())
    depth += at(Token::Kind::Indent) - at(Token::Kind::Dedent);
}

} // namespace ridge::frontend
