#include "dialect/layout/BitMatrix.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>

namespace ridge::layout {

Bits extractBits(Bits value, Bits mask) {
  Bits result = 0;
  for (Bits next = 1; mask != 0; mask &= mask - 1, next *= 2)
    if (value & lowestBit(mask))
      result |= next;
  return result;
}

Bits depositBits(Bits value, Bits mask) {
  Bits result = 0;
  for (; mask != 0 && value != 0; mask &= mask - 1, value /= 2)
    if (value & 1)
      result |= lowestBit(mask);
  return result;
}

llvm::SmallVector<Bits, 8> splitBits(Bits mask) {
  llvm::SmallVector<Bits, 8> bits;
  for (; mask != 0; mask &= mask - 1)
    bits.push_back(lowestBit(mask));
  return bits;
}

namespace {

/// Gaussian elimination: a basis of the images, in which each vector has its own lowest bit.
class Basis {
public:
  struct Vector {
    Bits image, input;
  };

  explicit Basis(const BitMatrix &matrix) {
    for (auto [index, column] : llvm::enumerate(matrix.columns()))
      if (Vector rest = reduce({column, 1U << index}); rest.image != 0)
        vectors.push_back(rest);
  }

  /// Takes from `vector` all that the basis spans.
  Vector reduce(Vector vector) const {
    for (Vector pivot : vectors)
      if (vector.image & lowestBit(pivot.image))
        vector = {vector.image ^ pivot.image, vector.input ^ pivot.input};
    return vector;
  }

  unsigned size() const { return vectors.size(); }

private:
  llvm::SmallVector<Vector, 20> vectors;
};

} // namespace

BitMatrix BitMatrix::identity(int64_t size) {
  return of(size, [](Bits bit) { return bit; });
}

Bits BitMatrix::apply(Bits input) const {
  assert(input < size() && "the input has more bits than the matrix has columns");
  Bits image = 0;
  for (; input != 0; input &= input - 1)
    image ^= storage[std::countr_zero(input)];
  return image;
}

BitMatrix BitMatrix::compose(const BitMatrix &inner) const {
  return inner.transform([&](Bits column) { return apply(column); });
}

std::optional<Bits> BitMatrix::solve(Bits image) const {
  Basis::Vector rest = Basis(*this).reduce({image, 0});
  return rest.image == 0 ? std::optional(rest.input) : std::nullopt;
}

BitMatrix BitMatrix::inverse() const {
  Basis basis(*this);
  assert(basis.size() == numColumns() && support() < size() && "the matrix has no inverse");
  return of(size(), [&](Bits bit) { return basis.reduce({bit, 0}).input; });
}

unsigned BitMatrix::rank() const { return Basis(*this).size(); }

Bits BitMatrix::support() const {
  Bits bits = 0;
  for (Bits column : storage)
    bits |= column;
  return bits;
}

} // namespace ridge::layout
