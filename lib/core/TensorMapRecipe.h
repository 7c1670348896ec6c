// How a launcher makes the tensor maps of a kernel that uses TMA.
//
// After its run-time parameters, such a kernel takes a 32-bit flag and one `CUtensorMap` for each
// recipe. The flag says whether the maps could all be made; without them the kernel is right but
// slow. The recipes are comments in the PTX, so they go wherever the text goes.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/JSON.h"

namespace ridge {

/// The contiguous axis, the rows, and one that moves the whole matrix.
inline constexpr unsigned kTensorMapRank = 3;

/// `factor` times some integer arguments, which are named by their positions.
struct ArgumentProduct {
  int64_t factor = 1;
  std::vector<int> arguments;

  bool operator==(const ArgumentProduct &) const = default;
};

/// The lists start with the contiguous axis, which has no stride, and count elements.
struct TensorMapRecipe {
  /// The position of the argument that is the tensor's address.
  int pointer = 0;
  int elementBytes = 0;
  int swizzleBytes = 0;
  std::vector<ArgumentProduct> sizes, strides;
  std::vector<int> box;

  /// What tensor_map.c evaluates at each launch: the position of the pointer, the bytes of an
  /// element, the swizzle mode, the box size and the size of each axis, and the strides. A size or
  /// a stride is a factor, a count, and that many positions. Throws `Error` for a missing argument.
  std::vector<int64_t> toWords(size_t numArguments) const;

  /// 0 for none, then 1, 2 and 3 for 32, 64 and 128 bytes, as both PTX and the driver count.
  unsigned swizzleMode() const;

  bool operator==(const TensorMapRecipe &) const = default;
};

llvm::json::Value toJSON(const TensorMapRecipe &recipe);

/// The line of PTX that holds `recipe`.
std::string toPtxComment(const TensorMapRecipe &recipe);

/// The recipes of the kernel in `ptx`, in the order of its parameters. Throws `Error`.
std::vector<TensorMapRecipe> readTensorMapRecipes(llvm::StringRef ptx);

} // namespace ridge
