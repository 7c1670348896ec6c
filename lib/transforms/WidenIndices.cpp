// Extends a 32-bit strided form to 64 bits, which is exact only where the index does not wrap.

#include "lib/transforms/StridedForm.h"

#include "lib/analysis/Ranges.h"
#include "lib/transforms/Scalars.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using llvm::ConstantRange;

namespace ridge {

/// Whether the exact sum of the parts always lies in the range of the tile's type.
static bool neverWraps(const StridedForm &form, ArrayRef<int64_t> shape, bool isSigned) {
  ConstantRange sum(APInt::getZero(64));
  for (Value part : {form.start, form.rest})
    if (part)
      sum = sum.add(getRange(part).signExtend(64));
  for (auto [stride, size] : llvm::zip_equal(form.strides, shape))
    if (stride)
      sum =
          sum.add(getRange(stride).signExtend(64).multiply({APInt::getZero(64), APInt(64, size)}));
  return sum.getMinSignedBits() <= 32 && (isSigned || sum.isAllNonNegative());
}

static Risk getRisk(Value tile, Value stride, unsigned axis, const AxisAnalysis &facts) {
  std::optional<int64_t> constant = getConstantIntValue(stride);
  if (constant == 1 && isUnbrokenRun(tile, axis, facts))
    return Risk::None;
  bool isSmall = constant >= 0 && *constant * getShape(tile.getType())[axis] <= kMaxTileElements;
  return isSmall ? Risk::Run : Risk::Leap;
}

static Value broadcast(ImplicitLocOpBuilder &builder, Value tile, ArrayRef<int64_t> shape) {
  return builder.createOrFold<BroadcastOp>(cast<RankedTensorType>(tile.getType()).clone(shape),
                                           tile);
}

/// `stride * i` along `axis`, in a tile whose other sides are 1.
static Value buildLine(ImplicitLocOpBuilder &builder, Value stride, ArrayRef<int64_t> shape,
                       unsigned axis) {
  auto line = RankedTensorType::get({shape[axis]}, stride.getType());
  Value steps = builder.createOrFold<arith::MulIOp>(ArangeOp::create(builder, line),
                                                    builder.createOrFold<SplatOp>(line, stride));
  SmallVector<int64_t> sides(shape.size(), 1);
  sides[axis] = shape[axis];
  return builder.createOrFold<ReshapeOp>(line.clone(sides), steps);
}

/// Adds tiles and a scalar in 32 bits. Broadcasts come last, where back ends look for them.
static Value buildSum(ImplicitLocOpBuilder &builder, SmallVector<Value> tiles, Value scalar,
                      ArrayRef<int64_t> shape) {
  SmallVector<int64_t> common(shape.size(), 1);
  for (Value &tile : tiles) {
    if (auto repeated = tile.getDefiningOp<BroadcastOp>())
      tile = repeated.getSource();
    for (auto [side, own] : llvm::zip_equal(common, getShape(tile.getType())))
      side = std::max(side, own);
  }
  Value sum = broadcast(builder, tiles.front(), common);
  for (Value tile : llvm::drop_begin(tiles))
    sum = builder.createOrFold<arith::AddIOp>(sum, broadcast(builder, tile, common));
  if (scalar)
    sum = builder.createOrFold<arith::AddIOp>(sum,
                                              builder.createOrFold<SplatOp>(sum.getType(), scalar));
  return broadcast(builder, sum, shape);
}

/// Keeps the strides whose risk is at most `tolerated`, and records their risks. Any other stride
/// moves into the rest. If there is a rest, so does the start: their sum is then taken in 32 bits,
/// and wraps as the kernel's own does.
static void keepTolerableStrides(ImplicitLocOpBuilder &builder, Value tile, StridedForm &form,
                                 const AxisAnalysis &facts, Risk tolerated) {
  ArrayRef<int64_t> shape = getShape(tile.getType());
  form.risks.clear();
  SmallVector<Value> tiles;
  if (form.rest)
    tiles.push_back(form.rest);
  for (auto [axis, stride] : llvm::enumerate(form.strides)) {
    Risk risk = stride ? getRisk(tile, stride, axis, facts) : Risk::None;
    if (risk > tolerated)
      tiles.push_back(buildLine(builder, std::exchange(stride, nullptr), shape, axis));
    form.risks.push_back(stride ? risk : Risk::None);
  }
  if (!tiles.empty()) {
    Value start = std::exchange(form.start, nullptr);
    form.rest = form.hasStrides() ? buildSum(builder, tiles, start, shape) : tile;
  } else if (llvm::is_contained(form.risks, Risk::Run)) {
    form.addRun(shape);
  }
}

StridedForm widen(ImplicitLocOpBuilder &builder, Value tile, StridedForm form, bool isSigned,
                  const AxisAnalysis &facts, Risk tolerated) {
  if (!neverWraps(form, getShape(tile.getType()), isSigned)) {
    // A signed offset wraps 2^31 elements from the pointer, outside any short array. An unsigned
    // one wraps from -1 to 0, which ordinary kernels reach, so it tolerates no risk.
    keepTolerableStrides(builder, tile, form, facts, isSigned ? tolerated : Risk::None);
    for (Value *part : {&form.start, &form.rest})
      if (*part && !isSigned)
        *part = builder.createOrFold<arith::ExtUIOp>(
            withElementType(part->getType(), builder.getI64Type()), *part);
  }
  if (form.start)
    form.start = extendTo64(builder, form.start);
  for (Value &stride : form.strides)
    stride = stride ? extendTo64(builder, stride) : Value();
  return form;
}

} // namespace ridge
