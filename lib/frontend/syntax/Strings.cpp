#include "lib/frontend/syntax/Strings.h"

#include "lib/frontend/syntax/Lexer.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

namespace ridge::frontend {

using llvm::StringRef;

/// Consumes what follows a backslash. An unknown escape stays as it is, as in Python.
static std::string readEscape(StringRef &rest) {
  constexpr StringRef kLetters = "ntrabfv\\'\"", kMeanings = "\n\t\r\a\b\f\v\\'\"";
  if (rest.consume_front("\n"))
    return "";
  if (size_t index = kLetters.find(rest.front()); index != StringRef::npos) {
    rest = rest.drop_front();
    return std::string(1, kMeanings[index]);
  }
  size_t hexDigits = rest[0] == 'x' ? 2 : rest[0] == 'u' ? 4 : rest[0] == 'U' ? 8 : 0;
  StringRef digits =
      hexDigits ? rest.substr(1, hexDigits) : rest.take_front(3).take_while(llvm::isDigit);
  char bytes[UNI_MAX_UTF8_BYTES_PER_CODE_POINT], *end = bytes;
  unsigned code = 0;
  if (digits.getAsInteger(hexDigits ? 16 : 8, code) || !llvm::ConvertCodePointToUTF8(code, end))
    return "\\";
  rest = rest.substr(digits.size() + (hexDigits > 0));
  return {bytes, end};
}

/// Consumes what follows the `{` of a field.
static void readField(StringRef &rest, StringPiece &piece) {
  size_t end = StringRef::npos, i = 0;
  for (int depth = 0; i < rest.size() && depth >= 0; ++i) {
    StringRef here = rest.substr(i);
    bool endsExpression = here[0] == '}' || here[0] == ':' ||
                          (here[0] == '!' && !here.starts_with("!=")) || here.starts_with("=}") ||
                          here.starts_with("=:");
    if (depth == 0 && endsExpression)
      end = std::min(end, i);
    if (end == StringRef::npos && (here[0] == '\'' || here[0] == '"'))
      i += std::max<size_t>(measureString(here), 1) - 1;
    depth += StringRef("([{").contains(here[0]) - StringRef(")]}").contains(here[0]);
  }
  piece.field = rest.take_front(end);
  StringRef options = rest.slice(end, i - 1);
  if (options.starts_with("="))
    piece.text += piece.field.str() + "=";
  piece.format = options.split(':').second;
  rest = rest.substr(i);
}

std::vector<StringPiece> readString(StringRef token) {
  StringRef prefix = token.take_while(llvm::isAlpha), rest = token.substr(prefix.size());
  bool isRaw = prefix.contains_insensitive('r'), hasFields = prefix.contains_insensitive('f');
  size_t quotes = rest.take_front(3).count(rest.front()) == 3 ? 3 : 1;
  rest = rest.drop_front(quotes).drop_back(quotes);

  std::vector<StringPiece> pieces(1);
  while (!rest.empty()) {
    char c = rest.front();
    rest = rest.drop_front();
    bool isBrace = hasFields && (c == '{' || c == '}');
    if (isBrace && !rest.consume_front(StringRef(&c, 1)) && c == '{') {
      readField(rest, pieces.back());
      pieces.emplace_back();
    } else if (c == '\\' && !isRaw && !rest.empty()) {
      pieces.back().text += readEscape(rest);
    } else {
      pieces.back().text += c;
    }
  }
  return pieces;
}

} // namespace ridge::frontend
