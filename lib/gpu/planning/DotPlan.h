// Which instruction computes a dot, and how the warps share its result.

#pragma once

#include "dialect/gpu/Fragments.h"
#include "dialect/gpu/Ops.h"
#include "lib/core/Target.h"

namespace ridge::gpu {

inline constexpr int kWarpsPerGroup = 4;
inline constexpr int64_t kGroupRows = kWarpsPerGroup * kFragmentRows;

enum class DotInstruction : uint8_t { Fma, Mma, GroupMma };

/// Whether 8-bit floats are converted and multiplied by instructions of their own.
bool hasFloat8Instructions(const CompileOptions &options);

bool hasTensorCoreType(DotOp dot);
DotInstruction chooseInstruction(DotOp dot, const CompileOptions &options);

/// Says why, if a dot goes without the best instruction that the card has for its type.
void remarkOnInstruction(DotOp dot, const CompileOptions &options);

/// The layout of the accumulator. With `keepsRowsWhole`, warps split the rows before they split the
/// columns, so that the result can be reduced along rows or multiplied again within each warp.
Layout getAccumulatorLayout(DotOp dot, const CompileOptions &options, bool keepsRowsWhole = false);

/// The adjacent columns that one `wgmma` computes for an accumulator in the layout `sum`.
int64_t getGroupColumns(const DotShape &shape, const Layout &sum);

/// The registers that each thread of a program can have.
int getRegisterLimit(int numWarps);

/// A tile before the permutes and reshapes that lead to a value.
struct Unpermuted {
  explicit Unpermuted(mlir::Value value);

  mlir::Value source;
  /// From an index into the value to the index of the same element in `source`.
  BitMatrix toSource;
};

/// Whether `value` reaches an op for which `isEnd` holds, through pure ops of its own block or of
/// the regions in it.
bool reaches(mlir::Value value, llvm::function_ref<bool(mlir::OpOperand &)> isEnd);

} // namespace ridge::gpu
