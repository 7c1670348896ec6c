#include "dialect/ridge/Ops.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

#include "dialect/ridge/Dialect.cpp.inc"
#include "dialect/ridge/Enums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "dialect/ridge/Types.cpp.inc"

namespace ridge {

void RidgeDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialect/ridge/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialect/ridge/Ops.cpp.inc"
      >();
}

Operation *RidgeDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                             Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

LogicalResult PointerType::verify(function_ref<InFlightDiagnostic()> emitError, Type pointee) {
  if (!pointee.isSignlessIntOrFloat() || pointee.getIntOrFloatBitWidth() % 8 != 0)
    return emitError() << "a pointer points to an integer or float of whole bytes, not " << pointee;
  return success();
}

bool hasTileShape(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getRank() == 0)
    return false;
  int64_t elements = 1;
  for (int64_t side : tensor.getShape()) {
    if (side < 1 || !llvm::isPowerOf2_64(side) || side > kMaxTileElements / elements)
      return false;
    elements *= side;
  }
  return true;
}

ArrayRef<int64_t> getShape(Type type) {
  if (auto view = dyn_cast<ViewType>(type))
    return view.getTile().getShape();
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile ? tile.getShape() : ArrayRef<int64_t>();
}

Type withElementType(Type type, Type element) {
  auto tile = dyn_cast<RankedTensorType>(type);
  return tile ? RankedTensorType::get(tile.getShape(), element, tile.getEncoding()) : element;
}

Type getAccessedType(Type address) {
  if (auto view = dyn_cast<ViewType>(address))
    return view.getTile();
  // The parser asks before the verifier has rejected an address of the wrong type.
  auto pointer = dyn_cast<PointerType>(getElementTypeOrSelf(address));
  return pointer ? withElementType(address, pointer.getPointee()) : address;
}

Type getMaskType(Type address) {
  return withElementType(getAccessedType(address), IntegerType::get(address.getContext(), 1));
}

unsigned getElementBytes(Type type) {
  Type element = getElementTypeOrSelf(type);
  return isa<PointerType>(element) ? 8 : llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

bool isFloat8(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(getElementTypeOrSelf(type));
}

} // namespace ridge
