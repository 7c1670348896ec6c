#include "lib/frontend/syntax/Lexer.h"

#include "lib/frontend/Limits.h"

#include "llvm/ADT/StringExtras.h"

namespace ridge::frontend {

using llvm::StringRef;

static constexpr unsigned kTabWidth = 8;

static bool isNameCharacter(char c) { return llvm::isAlnum(c) || c == '_' || !llvm::isASCII(c); }
static bool isQuote(char c) { return c == '\'' || c == '"'; }

static bool startsString(StringRef text) {
  size_t prefix = text.take_front(3).find_first_not_of("rRbBuUfFtT");
  return prefix != StringRef::npos && isQuote(text[prefix]);
}

/// Inside the braces of an f-string, quotes open another string, even the quotes of this one.
static size_t measureString(StringRef text, unsigned nesting, bool seesFields) {
  size_t i = text.find_if(isQuote);
  bool hasFields = seesFields && text.take_front(i).find_first_of("fFtT") != StringRef::npos;
  StringRef quote = text.substr(i, text.substr(i, 3).count(text[i]) == 3 ? 3 : 1);
  unsigned braces = 0;
  for (i += quote.size(); i < text.size() && nesting < kMaxSyntaxNesting; ++i) {
    StringRef rest = text.substr(i);
    if (braces > 0 && startsString(rest)) {
      size_t length = measureString(rest, nesting + 1, seesFields);
      if (length == 0)
        return 0;
      i += length - 1;
    } else if (rest.starts_with(quote)) {
      return i + quote.size();
    } else if (rest[0] == '\n' && quote.size() == 1 && braces == 0) {
      return 0;
    } else if (rest[0] == '\\') {
      i += !rest.starts_with("\\{");
    } else if (hasFields && braces == 0 && rest.starts_with("{{")) {
      ++i;
    } else if (hasFields) {
      braces += (rest[0] == '{') - (rest[0] == '}' && braces > 0);
    }
  }
  return 0;
}

size_t measureString(StringRef text) {
  // A quote in a field can also be a fill character, as in f"{x:'>9}".
  size_t length = measureString(text, 0, /*seesFields=*/true);
  return length ? length : measureString(text, 0, /*seesFields=*/false);
}

static size_t measureNumber(StringRef text) {
  bool isHex = text.starts_with_insensitive("0x");
  size_t i = 0;
  auto signsExponent = [&] {
    return (text[i] == '+' || text[i] == '-') && !isHex && llvm::toLower(text[i - 1]) == 'e';
  };
  while (i < text.size() && (isNameCharacter(text[i]) || text[i] == '.' || signsExponent()))
    ++i;
  return i;
}

static size_t measureSymbol(StringRef text) {
  for (StringRef symbol : {"**=", "//=", ">>=", "<<=", "...", "**", "//", ">>", "<<", "->"})
    if (text.starts_with(symbol))
      return symbol.size();
  return text.substr(1).starts_with("=") && StringRef("+-*/%&|^@<>=!:").contains(text[0]) ? 2 : 1;
}

namespace {
class Lexer {
public:
  Lexer(const Source &source, StringRef text, Position position, bool hasLines)
      : source(source), rest(text), position(position), hasLines(hasLines) {}

  std::vector<Token> run() {
    while (!rest.empty())
      lexNext();
    if (!brackets.empty())
      throw source.error(brackets.back().position,
                         "'" + brackets.back().text + "' is never closed");
    endLine();
    for (size_t i = 1; i < indents.size(); ++i)
      emit(Token::Kind::Dedent, 0);
    emit(Token::Kind::End, 0);
    return std::move(tokens);
  }

private:
  void skip(size_t length) {
    for (char c : rest.take_front(length))
      position =
          c == '\n' ? Position{position.line + 1, 1} : Position{position.line, position.column + 1};
    rest = rest.substr(length);
  }

  void emit(Token::Kind kind, size_t length) {
    tokens.push_back({kind, rest.take_front(length), position});
    skip(length);
  }

  void endLine() {
    if (!brackets.empty() || !hasLines)
      return;
    if (lineHasTokens)
      emit(Token::Kind::Newline, 0);
    lineHasTokens = false;
    indent = 0;
  }

  void startLine() {
    lineHasTokens = true;
    if (indents.empty() || indent > indents.back()) {
      if (!indents.empty())
        emit(Token::Kind::Indent, 0);
      indents.push_back(indent);
    }
    for (; indents.size() > 1 && indent < indents.back(); indents.pop_back())
      emit(Token::Kind::Dedent, 0);
    if (indent != indents.back())
      throw source.error(position, "this line's indentation matches no outer level");
  }

  void lexNext() {
    char c = rest.front();
    if (c == '\n') {
      endLine();
      skip(1);
    } else if (c == ' ' || c == '\t' || c == '\f') {
      indent = c == ' ' ? indent + 1 : c == '\t' ? (indent / kTabWidth + 1) * kTabWidth : 0;
      skip(1);
    } else if (c == '#') {
      skip(rest.find('\n'));
    } else if (rest.starts_with("\\\n")) {
      skip(2);
    } else {
      if (!lineHasTokens)
        startLine();
      lexToken();
    }
  }

  void lexToken() {
    char c = rest.front();
    if (startsString(rest)) {
      size_t length = measureString(rest);
      if (length == 0)
        throw source.error(position, "this string is never closed");
      emit(Token::Kind::String, length);
    } else if (llvm::isDigit(c) || (c == '.' && rest.size() > 1 && llvm::isDigit(rest[1]))) {
      emit(Token::Kind::Number, measureNumber(rest));
    } else if (isNameCharacter(c)) {
      emit(Token::Kind::Name, rest.find_if_not(isNameCharacter));
    } else if (!llvm::isPrint(c)) {
      throw source.error({position.line, 0}, "this is not Python source: it has the byte 0x" +
                                                 llvm::utohexstr(c, /*LowerCase=*/true, 2));
    } else {
      emit(Token::Kind::Symbol, measureSymbol(rest));
      matchBrackets(tokens.back());
    }
  }

  void matchBrackets(const Token &token) {
    constexpr StringRef kOpening = "([{", kClosing = ")]}";
    if (kOpening.contains(token.text[0]))
      brackets.push_back(token);
    size_t shape = kClosing.find(token.text[0]);
    if (shape == StringRef::npos)
      return;
    if (brackets.empty())
      throw source.error(token.position, "'" + token.text + "' closes nothing");
    if (brackets.back().text[0] != kOpening[shape])
      throw source.error(token.position, "'" + token.text + "' does not match the '" +
                                             brackets.back().text + "' on line " +
                                             llvm::Twine(brackets.back().position.line));
    brackets.pop_back();
  }

  const Source &source;
  StringRef rest;
  Position position;
  bool hasLines;
  bool lineHasTokens = false;
  unsigned indent = 0;
  std::vector<unsigned> indents;
  std::vector<Token> brackets;
  std::vector<Token> tokens;
};
} // namespace

std::vector<Token> tokenise(const Source &source) {
  return Lexer(source, source.text(), source.start(), /*hasLines=*/true).run();
}

std::vector<Token> tokeniseExpression(const Source &source, StringRef text, Position position) {
  return Lexer(source, text, position, /*hasLines=*/false).run();
}

} // namespace ridge::frontend
