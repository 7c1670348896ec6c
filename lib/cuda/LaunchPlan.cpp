#include "lib/cuda/LaunchPlan.h"

#include "lib/core/BlocksPerProgram.h"
#include "lib/core/GpuArchitecture.h"
#include "lib/core/TensorMapRecipe.h"

namespace ridge::cuda {

LaunchPlan::LaunchPlan(const CompiledKernel &kernel) {
  std::vector<TensorMapRecipe> recipes = readTensorMapRecipes(kernel.code);
  numMaps = recipes.size();
  words = {countThreads(kernel),          static_cast<int64_t>(kernel.scratchBytes),
           kernel.isCooperative,          countBlocksPerProgram(kernel),
           kernel.cluster.size,           kernel.cluster.axis,
           std::ssize(kernel.parameters), std::ssize(recipes)};
  for (const TensorMapRecipe &recipe : recipes)
    llvm::append_range(words, recipe.toWords(kernel.parameters.size()));
}

} // namespace ridge::cuda
