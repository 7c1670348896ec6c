#include "lib/core/ElementType.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/Support/MathExtras.h"

#include <array>
#include <bit>

namespace ridge {

using enum ElementType;
using llvm::APFloat;

static constexpr std::array kTypes = {I1,  I8,     I16,    I32, I64,  U8,  U16, U32,
                                      U64, F8E4M3, F8E5M2, F16, BF16, F32, F64};
static constexpr std::array kNames = {"i1",    "i8",   "i16",  "i32",  "i64",
                                      "u8",    "u16",  "u32",  "u64",  "fp8e4nv",
                                      "fp8e5", "fp16", "bf16", "fp32", "fp64"};
static constexpr std::array kBits = {1, 8, 16, 32, 64, 8, 16, 32, 64, 8, 8, 16, 16, 32, 64};

llvm::ArrayRef<ElementType> allElementTypes() { return kTypes; }

llvm::StringRef toString(ElementType type) { return kNames[static_cast<size_t>(type)]; }

unsigned bitWidth(ElementType type) { return kBits[static_cast<size_t>(type)]; }

std::optional<ElementType> parseElementType(llvm::StringRef name) {
  if (name == "u1")
    return I1;
  for (ElementType type : kTypes)
    if (toString(type) == name)
      return type;
  return std::nullopt;
}

static const llvm::fltSemantics &narrowSemantics(ElementType type) {
  switch (type) {
  case F8E4M3:
    return APFloat::Float8E4M3FN();
  case F8E5M2:
    return APFloat::Float8E5M2();
  case F16:
    return APFloat::IEEEhalf();
  default:
    return APFloat::BFloat();
  }
}

uint64_t encode(double value, ElementType type) {
  if (type == F64)
    return std::bit_cast<uint64_t>(value);
  if (type == F32)
    return std::bit_cast<uint32_t>(static_cast<float>(value));
  if (type == I1)
    return value != 0;
  APFloat number(value);
  bool ignored = false;
  if (isFloat(type)) {
    number.convert(narrowSemantics(type), APFloat::rmNearestTiesToEven, &ignored);
    return number.bitcastToAPInt().getZExtValue();
  }
  llvm::APSInt integer(bitWidth(type), !isSignedInteger(type));
  number.convertToInteger(integer, APFloat::rmTowardZero, &ignored);
  return integer.getZExtValue();
}

double decode(uint64_t bits, ElementType type) {
  if (type == F64)
    return std::bit_cast<double>(bits);
  if (type == F32)
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  unsigned width = bitWidth(type);
  bits &= llvm::maskTrailingOnes<uint64_t>(width);
  if (isFloat(type))
    return APFloat(narrowSemantics(type), llvm::APInt(width, bits)).convertToDouble();
  return isSignedInteger(type) ? static_cast<double>(llvm::SignExtend64(bits, width))
                               : static_cast<double>(bits);
}

} // namespace ridge
