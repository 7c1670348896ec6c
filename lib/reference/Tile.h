#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <memory>

namespace ridge::reference {

/// The elements of a value in row-major order, each as its bit pattern, zero-extended. The IR's
/// types say what they mean. A scalar has one lane.
using Lanes = llvm::SmallVector<uint64_t, 1>;

/// The arguments that a pointer may derive from: bit `i % 64` stands for argument `i`.
using Origins = uint64_t;
/// The origins of a pointer made from an integer, which cannot be checked.
inline constexpr Origins kUnknownOrigin = ~Origins{0};

/// The contents of one SSA value.
struct Tile {
  Lanes lanes;
  Origins origins = 0;
  /// A view is a tile of addresses along with the mask that its bounds amount to.
  Lanes inBounds;
};

/// Values never change, so loops and branches pass them on without copying.
using SharedTile = std::shared_ptr<const Tile>;

/// Applies `function` lane by lane. An operand with one lane is repeated.
template <typename Function, typename... Operands>
Lanes mapLanes(Function function, const Operands &...operands) {
  Lanes result;
  result.resize_for_overwrite(std::max({operands.size()...}));
  for (size_t i = 0, count = result.size(); i < count; ++i)
    result[i] = function(operands[operands.size() == 1 ? 0 : i]...);
  return result;
}

} // namespace ridge::reference
