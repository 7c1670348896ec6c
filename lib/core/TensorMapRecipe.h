// How a launcher makes the tensor maps of a kernel that uses TMA.
//
// After its run-time parameters, such a kernel takes a 32-bit flag and one `CUtensorMap` for each
// recipe. The flag says whether the maps could all be made; without them the kernel is right but
// slow. The recipes are comments in the PTX, so they go wherever the text goes.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/JSON.h"

#include <array>

namespace ridge {

/// The contiguous axis, the rows, and one that moves the whole matrix.
inline constexpr unsigned kTensorMapRank = 3;

/// `factor` times some integer arguments, which are named by their positions.
struct ArgumentProduct {
  int64_t factor = 1;
  std::vector<int> arguments;

  bool operator==(const ArgumentProduct &) const = default;
};

/// What a tensor map takes from one launch.
struct MappedTensor {
  uint64_t address = 0;
  std::array<uint64_t, kTensorMapRank> sizes = {};
  std::array<uint64_t, kTensorMapRank - 1> strideBytes = {};

  bool operator==(const MappedTensor &) const = default;
};

/// The lists start with the contiguous axis, which has no stride, and count elements.
struct TensorMapRecipe {
  /// The position of the argument that is the tensor's address.
  int pointer = 0;
  int elementBytes = 0;
  int swizzleBytes = 0;
  std::vector<ArgumentProduct> sizes, strides;
  std::vector<int> box;

  /// Takes the bits of each argument. Nothing if the address is not a multiple of 16, nor a stride
  /// one of 16 bytes, if a size is 0, or if an argument or a product is not from 0 to 2^31 - 1.
  std::optional<MappedTensor> evaluate(llvm::ArrayRef<uint64_t> arguments) const;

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
