#include "lib/cpu/planning/TileFormat.h"

#include "dialect/ridge/Dialect.h"

using namespace mlir;

namespace ridge::cpu {

TileFormat TileFormat::rowMajor(Type element, ArrayRef<int64_t> shape) {
  TileFormat format{element};
  int64_t stride = 1;
  for (int64_t size : llvm::reverse(shape)) {
    format.axes.insert(format.axes.begin(), {size, stride});
    stride *= size;
  }
  format.bytes = llvm::alignTo(stride * getElementBytes(element), kCacheLineBytes);
  return format;
}

TileFormat TileFormat::rowMajor(Type tile) {
  return rowMajor(cast<RankedTensorType>(tile).getElementType(), getShape(tile));
}

TileFormat TileFormat::spacedRows(Type element, int64_t rows, int64_t columns) {
  TileFormat format =
      rowMajor(element, {rows, columns + kCacheLineBytes / getElementBytes(element)});
  format.axes.back().block = columns;
  return format;
}

TileFormat TileFormat::panels(Type element, ArrayRef<int64_t> shape, int64_t width) {
  TileFormat format = rowMajor(element, shape);
  if (width < shape.back()) {
    Axis &rows = format.axes[shape.size() - 2];
    rows.inner = width;
    format.axes.back() = {width, 1, rows.block * width};
  }
  return format;
}

} // namespace ridge::cpu
