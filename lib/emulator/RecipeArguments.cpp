#include "lib/emulator/RecipeArguments.h"

#include "lib/core/TensorMapRecipe.h"
#include "lib/emulator/TensorMap.h"

#include <cstring>

#include "lib/core/tensor_map.c" // NOLINT(bugprone-suspicious-include)

namespace ridge::emulator {

static TensorMap encode(const ridge_tensor &tensor) {
  using enum TensorMap::Element;
  static constexpr std::array kElements = {U8, U16, U32, U64};
  TensorMap map{.address = tensor.address,
                .rankMinusOne = tensor.rank - 1,
                .element = llvm::to_underlying(kElements[llvm::Log2_32(tensor.element_bytes)]),
                .swizzle = tensor.swizzle_mode};
  llvm::copy(tensor.sizes, map.sizes.begin());
  llvm::copy(tensor.stride_bytes, map.strides.begin());
  llvm::copy(tensor.box, map.box.begin());
  map.elementStrides.fill(1);
  return map;
}

std::vector<LaunchArgument> makeRecipeArguments(const Kernel &kernel,
                                                llvm::ArrayRef<LaunchArgument> given) {
  if (given.size() >= kernel.parameters.size())
    return {};
  std::vector<TensorMapRecipe> recipes = readTensorMapRecipes(kernel.file->text);
  if (recipes.empty() || given.size() + 1 + recipes.size() != kernel.parameters.size())
    return {};

  std::vector<uint64_t> bits(given.size());
  for (auto [word, argument] : llvm::zip_equal(bits, given))
    std::memcpy(&word, argument.value.data(), std::min(argument.value.size(), sizeof word));

  uint32_t hasMaps = 1;
  std::vector<LaunchArgument> made;
  for (const TensorMapRecipe &recipe : recipes) {
    std::vector<int64_t> words = recipe.toWords(bits.size());
    const int64_t *next = words.data();
    ridge_tensor tensor = {};
    hasMaps &= ridge_read_tensor(&tensor, &next, bits.data());
    TensorMap map = hasMaps ? encode(tensor) : TensorMap();
    made.push_back(LaunchArgument::ofBytes(&map, sizeof map));
  }
  made.insert(made.begin(), LaunchArgument::ofBytes(&hasMaps, sizeof hasMaps));
  return made;
}

} // namespace ridge::emulator
