// Linear maps between strings of bits, in which to add is to XOR.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <optional>

namespace ridge::layout {

/// An index, an offset or a thread's number, read as a vector over GF(2); or a set of their bits.
using Bits = uint32_t;

/// Gathers the bits of `value` that `mask` selects at the low end: (0b1001, 0b1010) gives 0b10.
Bits extractBits(Bits value, Bits mask);
/// The reverse, which spreads the low bits of `value` over `mask`: (0b10, 0b1010) gives 0b1000.
Bits depositBits(Bits value, Bits mask);
/// The bits of `mask` one by one, lowest first: 0b1010 gives {2, 8}.
llvm::SmallVector<Bits, 8> splitBits(Bits mask);
/// Zero if `mask` is.
inline Bits lowestBit(Bits mask) { return mask & -mask; }

/// A matrix over GF(2). Column `i` is the image of bit `i`, and the image of any other input is the
/// XOR of the columns of its bits. With the columns {1, 2, 5}:
///
///     input   0 1 2 3 4 5 6 7
///     image   0 1 2 3 5 4 7 6
class BitMatrix {
public:
  BitMatrix() = default;
  BitMatrix(std::initializer_list<Bits> columns) : storage(columns) {}
  explicit BitMatrix(llvm::ArrayRef<Bits> columns) : storage(columns) {}

  /// The matrix of `map`, which must be linear, on inputs below `size`.
  template <typename Map>
  static BitMatrix of(int64_t size, Map map) {
    BitMatrix matrix;
    for (Bits bit = 1; bit < size; bit *= 2)
      matrix.append(map(bit));
    return matrix;
  }
  static BitMatrix identity(int64_t size);

  llvm::ArrayRef<Bits> columns() const { return storage; }
  Bits operator[](unsigned column) const { return storage[column]; }
  unsigned numColumns() const { return storage.size(); }
  /// The number of inputs.
  unsigned size() const { return 1U << numColumns(); }
  void append(Bits column) { storage.push_back(column); }

  Bits apply(Bits input) const;
  /// The matrix that applies `inner` and then this one.
  BitMatrix compose(const BitMatrix &inner) const;
  /// The matrix with `map` applied to each column.
  template <typename Map>
  BitMatrix transform(Map map) const {
    return of(size(), [&](Bits bit) { return map(apply(bit)); });
  }

  /// An input with this image, if there is one.
  std::optional<Bits> solve(Bits image) const;
  /// The matrix must be square and of full rank.
  BitMatrix inverse() const;
  /// There are 2^rank distinct images.
  unsigned rank() const;
  /// The bits that are set in some image.
  Bits support() const;

  bool operator==(const BitMatrix &) const = default;

private:
  llvm::SmallVector<Bits, 16> storage;
};

} // namespace ridge::layout
