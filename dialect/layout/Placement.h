// Where the elements of a tile lie in shared memory, and what it costs to move them.
//
// A *placement* is a BitMatrix from an element's index to its offset, counted in elements.
// Row-major order is the identity. A swizzle adds low bits to the columns of row bits, so that one
// column of the tile is spread over the banks. For rows of 64 halves:
//
//     index bit    1 2 4   8 16 32   64    128    256    512 ...
//     offset       1 2 4   8 16 32   64+8  128+16 256+32 512 ...

#pragma once

#include "dialect/layout/Layout.h"

namespace ridge::layout {

inline constexpr unsigned kMaxVectorBytes = 16;
inline constexpr unsigned kWordBytes = 4;
/// One word from each of the 32 banks.
inline constexpr unsigned kBankRowBytes = 32 * kWordBytes;

/// The cheapest instruction that moves a tile between a layout and a placement.
struct SharedAccess {
  /// A plain load or store, or `ldmatrix` or `stmatrix` without or with `.trans`.
  enum class Kind : uint8_t { Vector, Matrix, TransposedMatrix };

  Kind kind = Kind::Vector;
  /// The register bits that one instruction covers, in the order of its operands.
  BitMatrix elements;
  /// From a thread's number to the index of the element whose address it supplies.
  BitMatrix addresses;
  /// The lanes that the hardware serves together are those that differ in this many low bits.
  unsigned phaseBits = kLaneBits;
  /// How many times each phase is replayed: 1 without bank conflicts.
  unsigned conflictWays = 1;
  /// Instructions issued plus cycles in the banks, for one warp and the whole tile.
  int64_t cost = 0;

  static SharedAccess plan(const Layout &layout, const BitMatrix &placement, unsigned elementBytes,
                           bool mayUseMatrix);
};

/// A tile's way through shared memory.
struct Transfer {
  Layout writer, reader;
  unsigned elementBytes;
  /// Whether the target has `stmatrix`.
  bool mayWriteMatrix = false;
  /// Index bits that must come first in memory, in this order, as for an asynchronous copy.
  BitMatrix leadingBits;
};

/// The dense placement with the least cost to writer and reader together.
BitMatrix choosePlacement(const Transfer &transfer);

/// The placement of a matrix that `wgmma` can read: panels `panelBytes` wide (32, 64 or 128) along
/// `fastAxis`, one after another, each with the hardware's swizzle for that width.
BitMatrix getPanelPlacement(llvm::ArrayRef<int64_t> shape, unsigned fastAxis, unsigned elementBytes,
                            unsigned panelBytes);

/// How many of `bits`, from the first on, `placement` keeps together in aligned runs.
unsigned countAdjacentBits(const BitMatrix &placement, llvm::ArrayRef<Bits> bits);

} // namespace ridge::layout
