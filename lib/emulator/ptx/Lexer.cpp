#include "lib/emulator/ptx/Lexer.h"

#include "llvm/ADT/StringExtras.h"

namespace ridge::emulator::ptx {

static bool isNameCharacter(char c) { return llvm::isAlnum(c) || c == '_' || c == '$'; }

static size_t nameLength(llvm::StringRef text, bool includesDots) {
  size_t length = 1;
  while (length < text.size()) {
    if (isNameCharacter(text[length]) || (includesDots && text[length] == '.'))
      ++length;
    else if (text.substr(length).starts_with("::"))
      length += 2;
    else
      break;
  }
  return length;
}

static size_t numberLength(llvm::StringRef text) {
  size_t length = nameLength(text, true);
  bool isDecimal = length < 2 || text[0] != '0' || !llvm::StringRef("xXfFdD").contains(text[1]);
  bool hasSignedExponent = isDecimal && llvm::toLower(text[length - 1]) == 'e' &&
                           length < text.size() && (text[length] == '-' || text[length] == '+');
  return hasSignedExponent ? length + nameLength(text.substr(length), false) : length;
}

void Lexer::skipBlanksAndComments() {
  for (rest = rest.ltrim(); rest.starts_with("//") || rest.starts_with("/*"); rest = rest.ltrim()) {
    if (rest[1] == '/') {
      rest = rest.substr(rest.find('\n'));
      continue;
    }
    size_t end = rest.find("*/", 2);
    if (end == llvm::StringRef::npos)
      file.reject(rest, "this comment never ends");
    rest = rest.drop_front(end + 2);
  }
}

Token Lexer::cut(Token::Kind kind, size_t length) {
  Token token{kind, rest.take_front(length)};
  rest = rest.drop_front(length);
  return token;
}

Token Lexer::scan() {
  skipBlanksAndComments();
  if (rest.empty())
    return cut(Token::Kind::End, 0);
  char first = rest.front();
  if (llvm::isDigit(first))
    return cut(Token::Kind::Number, numberLength(rest));
  if (isNameCharacter(first) || first == '%')
    return cut(Token::Kind::Word, nameLength(rest, true));
  if (first == '.')
    return cut(Token::Kind::Directive, nameLength(rest, false));
  if (first != '"')
    return cut(Token::Kind::Punctuation, 1);

  for (size_t end = 1; end < rest.size() && rest[end] != '\n'; end += rest[end] == '\\' ? 2 : 1)
    if (rest[end] == '"')
      return cut(Token::Kind::String, end + 1);
  file.reject(rest, "this string never ends");
}

Token Lexer::take() {
  previous = ahead;
  ahead = scan();
  return previous;
}

bool Lexer::takeIf(llvm::StringRef text) {
  if (ahead.text != text)
    return false;
  take();
  return true;
}

Token Lexer::expect(llvm::StringRef text) {
  if (ahead.text != text)
    rejectNext("'" + text + "'");
  return take();
}

llvm::StringRef Lexer::expect(Token::Kind kind, llvm::StringRef description) {
  if (ahead.kind != kind)
    rejectNext(description);
  return take().text;
}

void Lexer::rejectNext(const llvm::Twine &expected) const {
  std::string found = "the end of the text";
  if (ahead.kind != Token::Kind::End)
    found = llvm::isPrint(ahead.text[0]) ? "'" + ahead.text.str() + "'"
                                         : "the byte 0x" + llvm::toHex(ahead.text);
  file.reject(ahead.text, "expected " + expected + ", found " + found);
}

llvm::StringRef Lexer::textSince(llvm::StringRef first) const {
  return {first.data(), static_cast<size_t>(previous.text.end() - first.begin())};
}

bool Lexer::continuesLine() const {
  llvm::StringRef gap(previous.text.end(), ahead.text.begin() - previous.text.end());
  return ahead.kind != Token::Kind::End && !gap.contains('\n');
}

} // namespace ridge::emulator::ptx
