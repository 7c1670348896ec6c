#include "tools/aot/CText.h"

#include "lib/core/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::aot {

using llvm::formatv;
using llvm::StringRef;

bool isIdentifier(StringRef text) {
  return !text.empty() && !llvm::isDigit(text.front()) &&
         llvm::all_of(text, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

std::string makeIdentifier(StringRef prefix, StringRef name, size_t position) {
  return prefix.str() + (isIdentifier(name) ? "_" + name.str() : std::to_string(position));
}

std::string quote(StringRef text) {
  std::string literal = "\"";
  for (auto [index, c] : llvm::enumerate(text.bytes())) {
    if (c == '\n')
      literal += index + 1 == text.size() ? "\\n" : "\\n\"\n    \"";
    else if (c == '\t')
      literal += "\\t";
    else if (llvm::isPrint(c) && !StringRef("\"\\?").contains(c)) // ?? would start a trigraph.
      literal += c;
    else
      literal += {'\\', llvm::hexdigit(c / 64), llvm::hexdigit(c / 8 % 8), llvm::hexdigit(c % 8)};
  }
  return literal + '"';
}

std::string toCommentText(StringRef text) {
  std::string line;
  for (char c : text) {
    if (!line.empty() &&
        llvm::is_contained<StringRef>({"/*", "*/", "??"}, std::string{line.back(), c}))
      line += ' ';
    line += llvm::isPrint(c) && c != '\\' ? c : '_';
  }
  return line;
}

std::string spellInteger(int64_t value) {
  if (value == INT64_MIN)
    return "INT64_MIN";
  return value < 0 ? "(" + std::to_string(value) + ")" : std::to_string(value);
}

std::string spellOperation(StringRef op, llvm::ArrayRef<std::string> operands) {
  static const llvm::StringMap<StringRef> kChecked = {
      {"+", "add"},         {"-", "subtract"},
      {"*", "multiply"},    {"//", "divide"},
      {"%", "modulo"},      {"**", "power"},
      {"<<", "shift_left"}, {">>", "shift_right"},
      {"cdiv", "cdiv"},     {"next_power_of_2", "next_power_of_2"}};
  if (kChecked.contains(op))
    return formatv("ridge_{0}(&fault, {1})", kChecked.at(op), llvm::join(operands, ", "));
  if (llvm::is_contained({"==", "!=", "<", "<=", ">", ">=", "&", "|", "^"}, op))
    return formatv("({0} {1} {2})", operands[0], op, operands[1]);
  if (op == "not")
    return "(" + operands[0] + " == 0)";
  if (op == "if")
    return formatv("({0} != 0 ? {1} : {2})", operands[0], operands[1], operands[2]);
  if (op != "min" && op != "max" && op != "int")
    return "";
  return operands.size() == 1 ? operands[0]
                              : formatv("ridge_{0}({1}, {2})", op,
                                        spellOperation(op, operands.drop_back()), operands.back());
}

static bool isNative(ElementType type) { return !isFloat(type) || bitWidth(type) >= 32; }

std::string spellScalarType(ElementType type) {
  if (type == ElementType::I1)
    return "bool";
  if (!isFloat(type))
    return formatv("{0}int{1}_t", isSignedInteger(type) ? "" : "u", bitWidth(type));
  if (bitWidth(type) == 8)
    throw Error(formatv("C has no type for a scalar of {0}; pass it as fp32", toString(type)));
  return type == ElementType::F64 ? "double" : "float";
}

std::string spellPointerType(ElementType pointee, bool isWritten) {
  return (isWritten ? "" : "const ") + (isNative(pointee) ? spellScalarType(pointee) : "void") +
         " *";
}

std::string spellBits(const std::string &value, ElementType type) {
  if (isFloat(type))
    return formatv("ridge_encode_{0}({1})", toString(type), value);
  return formatv("(uint{0}_t){1}", 8 * byteWidth(type), value);
}

} // namespace ridge::aot
