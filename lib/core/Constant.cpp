#include "lib/core/Constant.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"

#include <charconv>

namespace ridge {

using llvm::StringRef;

/// The characters of a string that are spelt as a backslash and a letter, and those letters.
static constexpr llvm::StringLiteral kEscaped = "\\'\n\r\t", kEscapeLetters = "\\'nrt";

std::string languageName(ElementType type) {
  std::string name = toString(type).str();
  if (type == ElementType::BF16)
    return "bfloat16";
  if (isFloat(type))
    return "float" + name.substr(2);
  return (name[0] == 'u' ? "uint" : "int") + name.substr(1);
}

namespace {
struct Speller {
  std::string operator()(Constant::None) const { return "None"; }
  std::string operator()(bool value) const { return value ? "True" : "False"; }
  std::string operator()(int64_t value) const { return std::to_string(value); }
  std::string operator()(uint64_t value) const { return std::to_string(value); }
  std::string operator()(ElementType type) const { return "tl." + languageName(type); }
  std::string operator()(const Constant::Object &object) const { return object->describe(); }

  std::string operator()(double value) const {
    char digits[32];
    std::string text(digits, std::to_chars(digits, std::end(digits), value).ptr);
    return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
  }

  std::string operator()(const std::string &value) const {
    std::string text = "'";
    const auto *bytes = reinterpret_cast<const llvm::UTF8 *>(value.data());
    bool isUTF8 = llvm::isLegalUTF8String(&bytes, bytes + value.size());
    for (char c : value) {
      if (size_t letter = kEscaped.find(c); letter != StringRef::npos)
        text += {'\\', kEscapeLetters[letter]};
      else if (llvm::isASCII(c) ? llvm::isPrint(c) : isUTF8)
        text += c;
      else
        text += "\\x" + llvm::toHex(StringRef(&c, 1), /*LowerCase=*/true);
    }
    return text + "'";
  }

  std::string operator()(const Constant::Tuple &items) const {
    auto spelt = llvm::map_range(items, [](const Constant &item) { return item.str(); });
    return "(" + llvm::join(llvm::to_vector(spelt), ", ") + (items.size() == 1 ? ",)" : ")");
  }
};
} // namespace

std::string Constant::str() const { return std::visit(Speller{}, value); }

std::vector<StringRef> splitAtCommas(StringRef text) {
  std::vector<StringRef> pieces;
  size_t start = 0;
  int depth = 0;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (quote) {
      i += c == '\\';
      quote = c == quote ? 0 : quote;
    } else if (c == '\'' || c == '"') {
      quote = c;
    } else if (c == ',' && depth == 0) {
      pieces.push_back(text.slice(start, i).trim());
      start = i + 1;
    } else {
      depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    }
  }
  if (StringRef last = text.substr(start).trim(); !last.empty())
    pieces.push_back(last);
  return pieces;
}

static std::optional<Constant> parseNumber(StringRef text) {
  text.consume_front("+");
  std::string digits = text.str();
  std::erase(digits, '_');
  // A leading zero must not mean octal, as it does to LLVM.
  unsigned radix = digits.find_first_of("xXbBoO") == std::string::npos ? 10 : 0;
  if (int64_t value = 0; llvm::to_integer(digits, value, radix))
    return Constant{value};
  if (uint64_t value = 0; llvm::to_integer(digits, value, radix))
    return Constant{value};
  bool isWhole = digits.find_first_not_of("-0123456789") == std::string::npos;
  if (double value = 0; !isWhole && radix == 10 && llvm::to_float(digits, value))
    return Constant{value};
  return std::nullopt;
}

std::optional<Constant> parseConstant(StringRef text) {
  text = text.trim();
  if (text == "None")
    return Constant{};
  if (text == "True" || text == "False")
    return Constant{text == "True"};
  for (ElementType type : allElementTypes())
    if (text == toString(type) || text == "tl." + languageName(type))
      return Constant{type};
  return parseNumber(text);
}

} // namespace ridge
