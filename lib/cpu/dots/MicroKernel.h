#pragma once

#include "lib/cpu/dots/TilePrefetcher.h"
#include "lib/cpu/planning/DotBlocking.h"

namespace ridge::cpu {

/// Begins the name of each micro-kernel's function.
inline constexpr llvm::StringLiteral kMicroKernelPrefix = "ridge.dot.";

/// A function that computes one *band* of a dot's result, MR rows by all columns, a register block
/// at a time (see `DotBlocking`). It is a function of its own so that its inner loop has all the
/// registers to itself.
///
/// A block's sums start from zero and are added to the accumulator at the end, so the accumulator's
/// cache lines have the whole loop over K to arrive. Before each chunk of that loop, the function
/// prefetches a little of the next band's left operand, and advances the `prefetchers`.
///
/// The members are values of the caller. Constants are folded into the function, and the rest
/// become its parameters.
struct MicroKernel {
  /// Defines the function for a band of `rows` rows, calls it, and returns the next value of
  /// `chunk`.
  mlir::Value emitCall(VectorBuilder &caller, int64_t rows) const;
  /// About how many chunks the bands of so many rows run.
  mlir::Value countChunks(VectorBuilder &code, mlir::Value rows) const;

  /// Points to an i64 address for each row of this band of the left operand, then of the next.
  mlir::Value rowTable;
  /// The right operand, and how many elements lie between its steps and between its panels.
  mlir::Value rhs, rhsStep, rhsPanelStride;
  /// If not null, the packed panels that the band copies the right operand to as it reads it.
  mlir::Value packedRhs;
  /// If not null, what each column's sums start from.
  mlir::Value columnBiases;
  /// The band's first row of the accumulator, and an i1: whether that is zero, and so is not read.
  mlir::Value accumulator, overwrites;
  /// The band's first row of the result, and the elements between its rows.
  mlir::Value output, outputStride;
  /// How many columns are needed, and how many steps of the depth can contribute.
  mlir::Value width, depth;
  /// An i64: how many chunks the dot has run so far. It paces the `prefetchers`.
  mlir::Value chunk;
  llvm::SmallVector<TilePrefetcher, 2> prefetchers;

  DotOp dot;
  const DotBlocking &blocking;
  /// The elements between the rows of the accumulator.
  int64_t accumulatorStride = 0;
  /// Whether the width may end within a block.
  bool isRagged = false;
  bool prefetchesAccumulator = false, prefetchesOutput = false, prefetchesRows = false;
};

/// Adds the bias of `DotBlocking::biasesLhs` to each byte of some integers.
mlir::Value biasBytes(VectorBuilder &code, mlir::Value integers);

/// `sum` plus the products of one step. For a dot-product instruction, each 32-bit lane of `lhs`
/// and `rhs` holds several narrow factors. Bytes on the left have their bias already.
mlir::Value multiplyAdd(VectorBuilder &code, const DotBlocking &blocking, mlir::Value lhs,
                        mlir::Value rhs, mlir::Value sum);

} // namespace ridge::cpu
