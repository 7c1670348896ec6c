#include "lib/reference/Shapes.h"

namespace ridge::reference {

static int64_t countElements(Sizes shape) { return mlir::ShapedType::getNumElements(shape); }

/// Row-major strides, with 0 for an axis of size 1 so that it can be repeated.
static llvm::SmallVector<int64_t> getStrides(Sizes shape) {
  llvm::SmallVector<int64_t> strides;
  for (auto [axis, size] : llvm::enumerate(shape))
    strides.push_back(size == 1 ? 0 : countElements(shape.drop_front(axis + 1)));
  return strides;
}

Lanes getStridedOffsets(Sizes shape, Sizes strides, uint64_t start) {
  Lanes offsets;
  offsets.resize_for_overwrite(countElements(shape));
  offsets[0] = start;
  // Each axis, from the last, repeats what the axes after it have made.
  int64_t done = 1;
  for (size_t axis = shape.size(); axis-- > 0; done *= shape[axis])
    for (int64_t i = done; i < done * shape[axis]; ++i)
      offsets[i] = offsets[i - done] + strides[axis];
  return offsets;
}

Lanes getCoordinates(Sizes shape, size_t axis) {
  llvm::SmallVector<int64_t> strides(shape.size());
  strides[axis] = 1;
  return getStridedOffsets(shape, strides);
}

Lanes take(const Lanes &source, const Lanes &offsets) {
  return mapLanes([&](uint64_t offset) { return source[offset]; }, offsets);
}

AxisSplit::AxisSplit(Sizes shape, size_t axis)
    : outer(countElements(shape.take_front(axis))), length(shape[axis]),
      inner(countElements(shape.drop_front(axis + 1))) {}

Lanes AxisSplit::slice(int64_t first, int64_t count, int64_t step) const {
  return getStridedOffsets({outer, count, inner}, {length * inner, step * inner, 1}, first * inner);
}

Lanes broadcast(BroadcastOp op, const Lanes &source) {
  return take(source, getStridedOffsets(op.getType().getShape(),
                                        getStrides(op.getSource().getType().getShape())));
}

Lanes permute(PermuteOp op, const Lanes &source) {
  llvm::SmallVector<int64_t> strides = getStrides(op.getSource().getType().getShape());
  auto permuted = llvm::map_to_vector(op.getOrder(), [&](int32_t axis) { return strides[axis]; });
  return take(source, getStridedOffsets(op.getType().getShape(), permuted));
}

Lanes join(const Lanes &first, const Lanes &second) {
  Lanes pairs;
  for (auto [a, b] : llvm::zip_equal(first, second))
    pairs.append({a, b});
  return pairs;
}

Lanes gather(GatherOp op, const Lanes &source, const Lanes &indices) {
  Sizes shape = op.getSource().getType().getShape();
  llvm::SmallVector<int64_t> strides = getStrides(shape);
  uint64_t length = shape[op.getAxis()];
  uint64_t stride = std::exchange(strides[op.getAxis()], 0);
  return mapLanes(
      [&](uint64_t offset, uint64_t index) { return source[offset + index % length * stride]; },
      getStridedOffsets(op.getType().getShape(), strides), indices);
}

} // namespace ridge::reference
