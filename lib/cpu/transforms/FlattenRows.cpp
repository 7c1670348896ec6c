#include "lib/cpu/transforms/FlattenRows.h"

#include "lib/analysis/Access.h"
#include "lib/cpu/planning/TileExpression.h"
#include "lib/cpu/planning/TileFormat.h"
#include "lib/transforms/Scalars.h"

using namespace mlir;

namespace ridge::cpu {

/// Bounds the recursion. What lies deeper keeps its shape, and is stored.
static constexpr int kMaxDepth = 64;

static bool hasNoGaps(const Access &access) {
  return access.isView() && !access.offsets && access.constantStride(0) == access.shape()[1] &&
         access.constantStride(1) == 1 && !access.hasLowerBound(1) && !access.hasUpperBound(1);
}

namespace {

class Flattener {
public:
  explicit Flattener(ArrayRef<int64_t> shape) : height(shape[0]), width(shape[1]) {}

  Value flattenView(ImplicitLocOpBuilder &builder, const Access &access) const {
    auto scale = [&](Value bound) -> Value {
      return builder.createOrFold<arith::MulIOp>(bound,
                                                 makeInteger(builder, bound.getType(), width));
    };
    Value lower = scale(access.lower[0]), upper = scale(access.upper[0]);
    return ViewOp::create(builder, ViewType::get(getFlatType(access.type)), access.base,
                          access.strides[1], lower, upper, Value());
  }

  /// Scalars and null stay as they are.
  Value flatten(Value tile, int depth = kMaxDepth) {
    if (!tile || !isTile(tile))
      return tile;
    if (!flattened.contains(tile)) {
      Value flat = build(tile, depth);
      flattened[tile] = flat;
    }
    return flattened[tile];
  }

private:
  RankedTensorType getFlatType(Type tile) const {
    return cast<RankedTensorType>(tile).clone(height * width);
  }

  /// Each op is built right after the one that it stands for, so loads keep their order.
  Value build(Value tile, int depth) {
    ImplicitLocOpBuilder builder(tile.getLoc(), tile.getContext());
    builder.setInsertionPointAfterValue(tile);
    RankedTensorType type = getFlatType(tile.getType());
    if (isSplat(tile))
      return builder.createOrFold<SplatOp>(type, getSplatScalar(builder, tile));
    Operation *op = depth > 0 ? tile.getDefiningOp() : nullptr;
    if (auto load = dyn_cast_if_present<LoadOp>(op);
        load && !load.getIsVolatile() && hasNoGaps(*Access::of(op))) {
      Value mask = flatten(load.getMask(), depth - 1), other = flatten(load.getOther(), depth - 1);
      return LoadOp::create(builder, flattenView(builder, *Access::of(op)), mask, other);
    }
    if (auto repeat = dyn_cast_if_present<BroadcastOp>(op))
      return pickRepeats(builder, repeat.getSource());
    if (!op || !isElementwise(op) || isa<AssumeOp>(op) || op->getNumResults() != 1)
      return ReshapeOp::create(builder, type, tile);
    auto operands = llvm::map_to_vector(op->getOperands(),
                                        [&](Value operand) { return flatten(operand, depth - 1); });
    Operation *copy = builder.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(type);
    return copy->getResult(0);
  }

  /// The elements of a column, a row or a single one, as a broadcast to the matrix lays them out.
  Value pickRepeats(ImplicitLocOpBuilder &builder, TypedValue<RankedTensorType> source) const {
    RankedTensorType type = source.getType();
    auto line = RankedTensorType::get(height * width, builder.getI32Type());
    Value indices = ArangeOp::create(builder, line);
    if (type.getDimSize(0) > 1)
      indices = arith::ShRSIOp::create(builder, indices,
                                       makeInteger(builder, line, llvm::Log2_64(width)));
    else
      indices = arith::AndIOp::create(builder, indices,
                                      makeInteger(builder, line, type.getDimSize(1) - 1));
    Value elements = builder.createOrFold<ReshapeOp>(type.clone(type.getNumElements()), source);
    return GatherOp::create(builder, getFlatType(type), elements, indices, 0);
  }

  int64_t height, width;
  DenseMap<Value, Value> flattened;
};

} // namespace

void flattenShortRows(StoreOp store) {
  Access access = *Access::of(store);
  if (access.shape().size() != 2 || llvm::is_contained(access.shape(), 1) || !hasNoGaps(access) ||
      getRowBytes(access.type) >= kCacheLineBytes || !isPointwise(store.getValue().getDefiningOp()))
    return;
  Flattener flattener(access.shape());
  store.getValueMutable().set(flattener.flatten(store.getValue()));
  if (access.mask)
    store.getMaskMutable().assign(flattener.flatten(access.mask));
  ImplicitLocOpBuilder builder(store.getLoc(), store);
  store.getAddressMutable().set(flattener.flattenView(builder, access));
}

} // namespace ridge::cpu
