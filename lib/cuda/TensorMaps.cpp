#include "lib/cuda/TensorMaps.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace ridge::cuda {

void TensorMapEncoder::Arguments::appendTo(llvm::SmallVectorImpl<void *> &addresses) {
  if (!maps.empty())
    addresses.push_back(&hasMaps);
  for (CUtensorMap &map : maps)
    addresses.push_back(&map);
}

TensorMapEncoder::TensorMapEncoder(const Driver &driver, llvm::StringRef ptx) : driver(driver) {
  for (TensorMapRecipe &recipe : readTensorMapRecipes(ptx))
    entries.push_back({.recipe = std::move(recipe)});
}

/// Copies only move bits, so the width is all that counts.
static CUtensorMapDataType getDataType(int bytes) {
  static constexpr std::array kTypes = {
      CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16, CU_TENSOR_MAP_DATA_TYPE_UINT32,
      CU_TENSOR_MAP_DATA_TYPE_UINT64};
  return kTypes[llvm::Log2_32(bytes)];
}

bool TensorMapEncoder::update(Entry &entry, const MappedTensor &tensor) const {
  if (entry.tensor == tensor)
    return true;
  std::array<cuuint32_t, kTensorMapRank> box, steps;
  llvm::copy(entry.recipe.box, box.begin());
  steps.fill(1);
  bool isEncoded =
      driver.tensorMapEncodeTiled &&
      driver.tensorMapEncodeTiled(
          &entry.map, getDataType(entry.recipe.elementBytes), kTensorMapRank,
          reinterpret_cast<void *>(tensor.address), tensor.sizes.data(), tensor.strideBytes.data(),
          box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
          static_cast<CUtensorMapSwizzle>(entry.recipe.swizzleMode()),
          CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
  entry.tensor = isEncoded ? std::optional(tensor) : std::nullopt;
  return isEncoded;
}

TensorMapEncoder::Arguments TensorMapEncoder::encode(llvm::ArrayRef<Argument> arguments) {
  Arguments encoded;
  if (entries.empty())
    return encoded;
  auto bits = llvm::map_to_vector<32>(arguments, [](const Argument &given) { return given.bits; });
  std::lock_guard lock(mutex);
  for (Entry &entry : entries) {
    std::optional<MappedTensor> tensor = entry.recipe.evaluate(bits);
    if (!tensor || !update(entry, *tensor))
      encoded.hasMaps = 0;
    encoded.maps.push_back(entry.map);
  }
  return encoded;
}

} // namespace ridge::cuda
