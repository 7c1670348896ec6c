#include "lib/frontend/evaluator/Formats.h"

#include "llvm/Support/Format.h"
#include "llvm/Support/Regex.h"

namespace ridge::frontend {

std::optional<std::string> getConversion(llvm::StringRef format, bool isFloat, bool isSigned) {
  enum { Alignment = 1, Flags, Precision, Letter };
  static const llvm::Regex kFormat("^([<>]?)([+ ]?#?[0-9]{0,3})(\\.[0-9]{1,2})?([doxXeEfFgG]?)$");
  llvm::SmallVector<llvm::StringRef> parts;
  if (format.empty() || !kFormat.match(format, &parts))
    return std::nullopt;
  std::string letter = parts[Letter].str();
  bool wantsInteger = letter.empty() ? !isFloat : llvm::StringRef("doxX").contains(letter);
  if (wantsInteger && (isFloat || !parts[Precision].empty()))
    return std::nullopt;
  if (wantsInteger)
    letter = "ll" + (!letter.empty() && letter != "d" ? letter : isSigned ? "d" : "u");
  return (parts[Alignment] == "<" ? "%-" : "%") + parts[Flags].str() + parts[Precision].str() +
         (letter.empty() ? "g" : letter);
}

std::string formatConstant(const Object &value, llvm::StringRef format) {
  std::optional<Integer> integer = value.getInteger();
  std::optional<std::string> conversion = getConversion(format, !integer, integer < 0);
  if (!value.isNumber() || !conversion)
    return value.str();
  if (llvm::StringRef(*conversion).contains("ll"))
    return llvm::formatv("{0}", llvm::format(conversion->c_str(), static_cast<int64_t>(*integer)));
  return llvm::formatv("{0}", llvm::format(conversion->c_str(), *value.getReal()));
}

} // namespace ridge::frontend
