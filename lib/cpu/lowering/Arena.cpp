#include "lib/cpu/lowering/Arena.h"

#include "lib/cpu/lowering/Elementwise.h"

using namespace mlir;

namespace ridge::cpu {

TileBuffer Arena::borrow(TileFormat format) {
  TileBuffer buffer{std::move(format), top};
  top += buffer.format.bytes;
  peak = std::max(peak, top);
  return buffer;
}

Type Arena::getStoredType(const TileBuffer &buffer) {
  Type element = buffer.format.element;
  return element.isInteger(1) ? code.getI8Type() : getLoweredElement(element);
}

Value Arena::getPointer(const TileBuffer &buffer, ValueRange index) {
  Value offset = code.index(0);
  for (auto [axis, position] : llvm::zip(buffer.format.axes, index)) {
    Value inBlock = position;
    if (axis.outer) {
      inBlock = code.bitAnd(position, axis.block - 1);
      Value block = code.shiftRight(position, llvm::Log2_64(axis.block));
      offset = code.add(offset, code.mul(block, *axis.outer));
    }
    offset = code.add(offset, code.mul(inBlock, axis.inner));
  }
  Value start = code.advance(base, code.getI8Type(), buffer.offset);
  if (buffer.shift)
    start = code.advance(start, code.getI8Type(), buffer.shift);
  return code.advance(start, getStoredType(buffer), offset);
}

Value Arena::read(const TileBuffer &buffer, ValueRange index, int64_t lanes) {
  Value value = code.load(getPointer(buffer, index), getStoredType(buffer), lanes);
  return buffer.format.element.isInteger(1) ? code.resize(value, 1) : value;
}

void Arena::write(const TileBuffer &buffer, ValueRange index, Value value, Value mask) {
  Value pointer = getPointer(buffer, index);
  if (buffer.format.element.isInteger(1))
    value = code.resize(value, 8);
  if (mask)
    value = code.select(mask, value, code.load(pointer, getStoredType(buffer), getLanes(value)));
  code.store(pointer, value);
}

} // namespace ridge::cpu
