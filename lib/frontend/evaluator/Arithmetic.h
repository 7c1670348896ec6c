// Operators on run-time values, with Triton's rules of promotion. Every operand is a tensor or a
// compile-time number.

#pragma once

#include "lib/frontend/evaluator/TileBuilder.h"
#include "lib/frontend/syntax/Tree.h"

namespace ridge::frontend {

Tensor buildUnary(TileBuilder &tiles, Operator op, Tensor operand);
/// Arithmetic, bit operations and comparisons.
Tensor buildBinary(TileBuilder &tiles, Operator op, const Object &left, const Object &right);
/// `and` and `or`, for each element.
Tensor buildLogical(TileBuilder &tiles, Operator op, Tensor left, Tensor right);
Tensor buildSelect(TileBuilder &tiles, const Object &condition, const Object &ifTrue,
                   const Object &ifFalse);

enum class Extreme : uint8_t { Minimum, Maximum };
Tensor buildExtreme(TileBuilder &tiles, Extreme which, const Object &left, const Object &right,
                    bool propagatesNaN = false);
Tensor buildClamp(TileBuilder &tiles, const Object &value, const Object &lower, const Object &upper,
                  bool propagatesNaN);

/// 0 for booleans, 1 for other integers, and 2 for the rest.
int getKindRank(DType type);
/// The type that two tensors meet in.
DType promote(DType a, DType b);

} // namespace ridge::frontend
