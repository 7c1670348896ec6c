// Which instruction computes a dot, and how the warps share its result.

#pragma once

#include "dialect/gpu/Fragments.h"
#include "dialect/gpu/Ops.h"
#include "lib/gpu/BlockSummary.h"
#include "lib/gpu/Features.h"

namespace ridge::gpu {

inline constexpr int64_t kWarpGroupRows = kWarpsPerGroup * kFragmentRows;

/// Marks a dot for which tensor memory has no room.
inline constexpr llvm::StringLiteral kInRegistersAttrName = "rgpu.in_registers";

bool hasTensorCoreType(DotOp dot);
DotInstruction chooseInstruction(DotOp dot, const CompileOptions &options);

/// Null unless both operands come from `ridge.microscaled`, in formats that one instruction takes.
BlockScalingAttr getBlockScaling(DotOp dot);

/// What keeps the tensor cores from applying such a dot's scales; empty if nothing does.
std::string findScalingObstacle(DotOp dot, const CompileOptions &options);

/// Whether an asynchronous dot can read an operand of so many rows or columns from panels whose
/// contiguous axis is not its depth.
bool canReadTransposed(mlir::Type element, int64_t lines, const CompileOptions &options);

/// The shape in which tensor memory takes these scales, which repeat to fill it.
std::array<int64_t, 2> getCopiedScaleShape(mlir::Type scales);

/// The layout in which `mma.sync` takes the scales of an operand, whose depth is `depthAxis`. Of
/// the four lanes that share its rows or columns, each has the scales of another.
LinearLayout getScaleFragments(mlir::RankedTensorType fragments, unsigned depthAxis,
                               int64_t scalesPerLine);

/// Says why, if a dot goes without the best instruction that the card has for its type.
void remarkOnInstruction(DotOp dot, const CompileOptions &options);

/// The layout of the accumulator. With `keepsRowsWhole`, warps split the rows before they split the
/// columns, so that the result can be reduced along rows or multiplied again within each warp.
LinearLayout getAccumulatorLayout(DotOp dot, const CompileOptions &options,
                                  bool keepsRowsWhole = false);

/// The adjacent columns that one `wgmma` or `tcgen05.mma` computes for an accumulator in the layout
/// `sum`.
int64_t getAsyncDotColumns(const DotShape &shape, const LinearLayout &sum,
                           const CompileOptions &options);

/// Looks through the permutes and reshapes that lead to a value, to the tile that they start from.
struct Unpermuted {
  explicit Unpermuted(mlir::Value value);

  mlir::Value source;
  /// From an index into the value to the index of the same element in `source`.
  BitMatrix toSource;
};

/// Whether an operand comes straight from a load, or from a permuted one.
inline bool isLoaded(mlir::Value operand) {
  return Unpermuted(operand).source.getDefiningOp<LoadOp>();
}

/// The dot of the same block with whose sum `dot`, and nothing else, goes on; null if there is
/// none.
inline DotOp getContinuedDot(DotOp dot) {
  auto earlier = dot.getAccumulator().getDefiningOp<DotOp>();
  return earlier && earlier->hasOneUse() && earlier->getBlock() == dot->getBlock() ? earlier
                                                                                   : nullptr;
}

/// The registers that ptxas needs for a `wgmma`, beside its accumulator.
inline constexpr int kRegistersBesideWgmma = 32;

/// Whether `value` reaches an op for which `isEnd` holds, through pure ops of its own block or of
/// the regions in it.
bool reaches(mlir::Value value, llvm::function_ref<bool(mlir::OpOperand &)> isEnd);

} // namespace ridge::gpu
