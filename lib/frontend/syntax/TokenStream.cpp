#include "lib/frontend/syntax/TokenStream.h"

#include "llvm/ADT/StringSet.h"

namespace ridge::frontend {

using llvm::StringRef;
using enum Token::Kind;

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
  return at(Name) && !kKeywords.contains(peek().text);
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
  case String:
    return "a string";
  case Newline:
    return "the end of the line";
  case Indent:
    return "an indented line";
  case Dedent:
    return "the end of the block";
  case End:
    return "the end of the source";
  default:
    return "'" + token.text.str() + "'";
  }
}

void TokenStream::failExpecting(const llvm::Twine &what) const {
  throw origin->error(peek().position,
                      "invalid syntax: expected " + what + " but found " + describe(peek()));
}

void TokenStream::skipGroup() {
  int depth = 0;
  do {
    depth += atAny({"(", "[", "{"}) - atAny({")", "]", "}"});
    take();
  } while (depth > 0);
}

void TokenStream::skipTo(std::initializer_list<StringRef> stops) {
  while (!at(Newline) && !at(End) && !atAny(stops))
    skipGroup();
}

void TokenStream::skipLineAndBlock() {
  skipTo({});
  take();
  for (int depth = 0; depth > 0 || at(Indent); take()) {
    depth += at(Indent) - at(Dedent);
  }
}

} // namespace ridge::frontend
