#include "lib/core/Signature.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

namespace ridge {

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

std::string toString(const Signature &signature) {
  return llvm::join(llvm::map_range(signature, std::mem_fn(&ArgumentSpec::str)), ",");
}

} // namespace ridge
