#include "dialect/layout/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace ridge::layout {

Bits getAxisBits(llvm::ArrayRef<int64_t> shape, unsigned axis) {
  return (shape[axis] - 1) * llvm::product_of(shape.drop_front(axis + 1));
}

BitMatrix getIndexBeforePermuting(llvm::ArrayRef<int64_t> shape, llvm::ArrayRef<int32_t> order) {
  BitMatrix matrix;
  for (int32_t axis : llvm::reverse(order))
    for (Bits bit : splitBits(getAxisBits(shape, axis)))
      matrix.append(bit);
  return matrix;
}

Layout::Layout(int64_t size, BitMatrix threads)
    : numElements(size), columns(std::move(threads)), inRegisters((size - 1) & ~columns.support()) {
  assert(isValid(size, columns));
}

bool Layout::isValid(int64_t size, const BitMatrix &threads) {
  Bits taken = 0;
  for (Bits column : threads.columns()) {
    if (column != lowestBit(column) || column >= size || (column & taken))
      return false;
    taken |= column;
  }
  return threads.numColumns() >= kLaneBits;
}

Layout Layout::deal(int64_t size, int numWarps, llvm::ArrayRef<Bits> bits) {
  return {size, BitMatrix::of(numWarps * kWarpSize, [&](Bits threadBit) {
            size_t position = std::countr_zero(threadBit);
            return position < bits.size() ? bits[position] : 0;
          })};
}

Layout Layout::blocked(llvm::ArrayRef<int64_t> shape, int numWarps, unsigned fastAxis,
                       int64_t runLength) {
  Bits fast = getAxisBits(shape, fastAxis);
  int64_t size = llvm::product_of(shape);
  auto bits = splitBits(fast & ~depositBits(runLength - 1, fast));
  bits.append(splitBits((size - 1) & ~fast));
  return deal(size, numWarps, bits);
}

Bits Layout::replicatedBits() const {
  Bits bits = 0;
  for (auto [position, column] : llvm::enumerate(columns.columns()))
    bits |= Bits{column == 0} << position;
  return bits;
}

Layout Layout::without(Bits bits) const {
  return {numElements >> std::popcount(bits),
          columns.transform([&](Bits column) { return extractBits(column, ~bits); })};
}

Layout Layout::with(Bits bits) const {
  return {numElements << std::popcount(bits),
          columns.transform([&](Bits column) { return depositBits(column, ~bits); })};
}

Layout Layout::renamed(const BitMatrix &permutation) const {
  return {numElements, permutation.compose(columns)};
}

Layout Layout::keepingInRegisters(Bits bit) const {
  return {numElements, columns.transform([&](Bits column) {
            return column == bit ? lowestBit(inRegisters) : column;
          })};
}

} // namespace ridge::layout
