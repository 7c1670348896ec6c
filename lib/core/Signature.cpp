#include "lib/core/Signature.h"

#include "lib/core/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

namespace ridge {

using llvm::StringRef;

ArgumentSpec ArgumentSpec::ofPointer(ElementType pointee, uint64_t address, bool specialise) {
  return {Kind::Pointer, pointee, specialise && address % kSpecialisedMultiple == 0};
}

ArgumentSpec ArgumentSpec::ofInteger(int64_t value, bool specialise) {
  if (specialise && value == 1)
    return ofConstant({value});
  return {Kind::Scalar, llvm::isInt<32>(value) ? ElementType::I32 : ElementType::I64,
          specialise && value % kSpecialisedMultiple == 0};
}

ArgumentSpec ArgumentSpec::ofConstant(Constant value) { return {.constant = std::move(value)}; }

std::string ArgumentSpec::str() const {
  if (kind == Kind::Constant)
    return constant.str();
  return (kind == Kind::Pointer ? "*" : "") + toString(type).str() + (isMultipleOf16 ? ":16" : "");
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
    if (std::optional<Constant> constant = parseConstant(entry))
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

std::string toString(const Signature &signature) {
  std::vector<std::string> entries;
  for (const ArgumentSpec &spec : signature)
    entries.push_back(spec.str());
  return llvm::join(entries, ",");
}

} // namespace ridge
