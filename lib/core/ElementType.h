#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>

namespace ridge {

/// The scalar types of the kernel language. Unlike MLIR's integers, these carry a sign.
enum class ElementType : uint8_t {
  I1,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  F8E4M3,
  F8E5M2,
  F16,
  BF16,
  F32,
  F64,
};

llvm::ArrayRef<ElementType> allElementTypes();

/// The spelling in signatures and workloads: "i32", "fp16", "fp8e4nv".
llvm::StringRef toString(ElementType type);
std::optional<ElementType> parseElementType(llvm::StringRef name);

unsigned bitWidth(ElementType type);
/// The size in memory; an i1 takes a whole byte.
inline unsigned byteWidth(ElementType type) { return (bitWidth(type) + 7) / 8; }

inline bool isFloat(ElementType type) { return type >= ElementType::F8E4M3; }
inline bool isSignedInteger(ElementType type) {
  return type >= ElementType::I8 && type <= ElementType::I64;
}

/// The bit pattern of `value` in `type`. Floats round to nearest even; integers truncate.
uint64_t encode(double value, ElementType type);
/// The value of a bit pattern of `type`. Integers beyond 2^53 are rounded.
double decode(uint64_t bits, ElementType type);

} // namespace ridge
