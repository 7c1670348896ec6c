// Tiles as expressions: which element of which operand an element of a result is computed from.

#pragma once

#include "dialect/ridge/Ops.h"

namespace ridge::cpu {

inline bool isTile(mlir::Value value) { return mlir::isa<mlir::RankedTensorType>(value.getType()); }

/// The last axis longer than 1, or the last of all if there is none. Vectors always lie along it.
int getVectorAxis(llvm::ArrayRef<int64_t> shape);

/// The size of one row of a tile, which is a run along that axis.
int64_t getRowBytes(mlir::Type tile);

/// A tile as a loop nest sees it: axis `a` of the tile is indexed by the nest's loop `loops[a]`.
///
///     in a nest over [i, j]      loops
///     x                          0, 1
///     broadcast of x : [M, 1]    0, kNoLoop
struct TileRef {
  /// The axis has size 1.
  static constexpr int kNoLoop = -1;
  /// The index is computed, as for the source of a gather.
  static constexpr int kComputed = -2;

  /// `value` in a nest over its own shape.
  static TileRef of(mlir::Value value);

  mlir::Value value;
  llvm::SmallVector<int, 4> loops;

  bool dependsOn(int loop) const { return llvm::is_contained(loops, loop); }
  bool operator==(const TileRef &) const = default;
};

/// Whether each element of `op`'s results depends only on the same element of its operands.
/// Constants count, as the case without operands.
bool isElementwise(mlir::Operation *op);
/// Whether a combiner holds only such ops, so that it can work on vectors.
bool isElementwise(mlir::Region &combiner);

/// If a combiner is one known op on its two arguments, the element that leaves any other unchanged.
/// Else null.
mlir::TypedAttr findNeutralElement(mlir::Region &combiner);
/// The same for the op itself, as a value of `element`.
mlir::TypedAttr findNeutralElement(mlir::Operation *op, mlir::Type element);

/// Whether `op` is a permute that moves the vector axis, and so has to go through memory.
bool isTransposition(mlir::Operation *op);

/// Whether a vector of `op`'s result can be computed on its own, wherever a nest needs it.
bool isPointwise(mlir::Operation *op);

/// Whether a pointwise op indexes its first operand in a way that no loop does (a gather, a split
/// or a general reshape), so that the operand has to be stored.
bool picksFromMemory(mlir::Operation *op);

/// The tiles that the pointwise op which defines `tile` reads, those of a load's view included.
llvm::SmallVector<TileRef> getInputs(const TileRef &tile);

/// Up to this stride, one access that spans the gaps is cheaper than one for each element.
inline constexpr int64_t kMaxSmallStride = 4;

/// The tile that `tile` merely broadcasts, permutes, or gives more axes of size 1.
TileRef stripRearrangements(TileRef tile);

/// The conditions that must all hold for an element of `mask` to be on, as far as `&` shows them.
llvm::SmallVector<TileRef> getConditions(mlir::Value mask);

/// Runs between the multiples of a smaller divisor are too short for vectors.
inline constexpr int64_t kMinRun = 8;

/// By how much a tile of integers or pointers most often grows along `axis`, if that is a constant;
/// 0 for null. Between the multiples of a large divisor, a quotient stays the same and a remainder
/// counts up.
std::optional<int64_t> findUsualStep(mlir::Value tile, int axis);

/// Whether an integer tile is `start + i` for the index `i` of `loop`, in its own width of bits.
bool countsUp(const TileRef &tile, int loop);

/// A mask `i < limit`, in any shape, for the index `i` of a loop and a scalar `limit`.
struct UpperBound {
  static std::optional<UpperBound> match(const TileRef &mask);

  int loop;
  mlir::Value limit;
};

/// How far apart neighbours along an axis are likely to be, in an integer tile.
enum class Spread : uint8_t { Steady, Close, Far };
Spread guessSpread(const TileRef &tile, int axis);

bool isZeroTile(mlir::Value tile);

/// The tile that `tile` merely converts or permutes, so that zeros stay zeros, or null. `axis`
/// becomes an axis of that tile.
mlir::Value getConvertedTile(mlir::Value tile, int &axis);
/// The load that `tile` comes from through any number of such conversions and permutes, or null.
LoadOp findSourceLoad(mlir::Value tile, int &axis);

/// About how many vector instructions a pointwise op takes.
int getCost(mlir::Operation *op);

/// Whether `op` is a function that becomes a long chain of multiply-adds.
bool isPolynomial(mlir::Operation *op);

} // namespace ridge::cpu
