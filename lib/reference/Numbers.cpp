#include "lib/reference/Numbers.h"

#include "lib/core/Error.h"

#include "dialect/ridge/Dialect.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/FormatVariadic.h"

#include <mutex>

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
  throw Error(llvm::formatv("the reference interpreter has no type {0}", type));
}

FloatFormat::FloatFormat(mlir::Type irType)
    : FloatFormat(classifyFloat(mlir::getElementTypeOrSelf(irType))) {}

FloatFormat::FloatFormat(ElementType type) : type(type) {
  static constexpr size_t kNumTypes = llvm::to_underlying(ElementType::F64) + 1;
  static std::array<std::once_flag, kNumTypes> areFilled;
  static std::array<std::vector<float>, kNumTypes> tables;
  if (bitWidth(type) > 16)
    return;
  std::vector<float> &table = tables[llvm::to_underlying(type)];
  std::call_once(areFilled[llvm::to_underlying(type)], [&] {
    while (table.size() >> bitWidth(type) == 0)
      table.push_back(static_cast<float>(ridge::decode(table.size(), type)));
  });
  values = table.data();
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
