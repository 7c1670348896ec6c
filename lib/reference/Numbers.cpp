#include "lib/reference/Numbers.h"

#include "lib/core/Error.h"

#include "dialect/ridge/Dialect.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::reference {

unsigned getLaneWidth(mlir::Type type) {
  mlir::Type element = mlir::getElementTypeOrSelf(type);
  return element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 64;
}

unsigned getPointeeBytes(mlir::Type address) {
  if (auto view = mlir::dyn_cast<ViewType>(address))
    return getElementBytes(view.getTile());
  return getElementBytes(mlir::cast<PointerType>(mlir::getElementTypeOrSelf(address)).getPointee());
}

static ElementType classifyFloat(mlir::Type type) {
  if (type.isF32())
    return ElementType::F32;
  if (type.isF64())
    return ElementType::F64;
  if (type.isF16())
    return ElementType::F16;
  if (type.isBF16())
    return ElementType::BF16;
  if (mlir::isa<mlir::Float8E4M3FNType>(type))
    return ElementType::F8E4M3;
  if (mlir::isa<mlir::Float8E5M2Type>(type))
    return ElementType::F8E5M2;
  throw Error(llvm::formatv("the reference interpreter has no type {0}", type).str());
}

template <ElementType Type>
static const float *getAllValues() {
  static const std::vector<float> values = [] {
    std::vector<float> all(size_t{1} << bitWidth(Type));
    for (auto [bits, value] : llvm::enumerate(all))
      value = static_cast<float>(decode(bits, Type));
    return all;
  }();
  return values.data();
}

FloatFormat::FloatFormat(mlir::Type irType)
    : type(classifyFloat(mlir::getElementTypeOrSelf(irType))) {
  if (type == ElementType::F16)
    values = getAllValues<ElementType::F16>();
  else if (type == ElementType::BF16)
    values = getAllValues<ElementType::BF16>();
  else if (type == ElementType::F8E4M3)
    values = getAllValues<ElementType::F8E4M3>();
  else if (type == ElementType::F8E5M2)
    values = getAllValues<ElementType::F8E5M2>();
}

uint64_t FloatFormat::encodeNarrow(double value) const {
  if (bitWidth(type) == 8) {
    double largest = type == ElementType::F8E4M3 ? 448 : 57344;
    value = std::clamp(value, -largest, largest);
  }
  return ridge::encode(value, type);
}

uint64_t FloatFormat::encodeInteger(bool isNegative, uint64_t magnitude) const {
  // Bits that a double would round away become one sticky bit, which it holds exactly.
  constexpr uint64_t kLostBits = (1 << 11) - 1;
  if (type != ElementType::F64 && magnitude >> 53 && magnitude & kLostBits)
    magnitude = (magnitude & ~kLostBits) | (kLostBits + 1);
  auto value = static_cast<double>(magnitude);
  return encode(isNegative ? -value : value);
}

} // namespace ridge::reference
