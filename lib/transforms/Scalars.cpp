#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge {

Value makeInteger(ImplicitLocOpBuilder &builder, Type type, int64_t value) {
  APInt bits = APInt(64, value, /*isSigned=*/true)
                   .sextOrTrunc(getElementTypeOrSelf(type).getIntOrFloatBitWidth());
  return createScalarOrSplatConstant(builder, builder.getLoc(), type, bits);
}

Value extendTo64(ImplicitLocOpBuilder &builder, Value value) {
  Type wide = withElementType(value.getType(), builder.getI64Type());
  return value.getType() == wide ? value : builder.createOrFold<arith::ExtSIOp>(wide, value);
}

bool isSplat(Value tile) {
  SplatElementsAttr constant;
  return tile.getDefiningOp<SplatOp>() || matchPattern(tile, m_Constant(&constant));
}

Value getSplatScalar(ImplicitLocOpBuilder &builder, Value tile) {
  if (auto splat = tile.getDefiningOp<SplatOp>())
    return splat.getSource();
  auto constant = cast<SplatElementsAttr>(tile.getDefiningOp<arith::ConstantOp>().getValue());
  return arith::ConstantOp::create(builder, constant.getSplatValue<TypedAttr>());
}

} // namespace ridge
