#pragma once

#include "lib/core/Launch.h"
#include "lib/core/TensorMapRecipe.h"
#include "lib/cuda/Driver.h"

#include "llvm/ADT/SmallVector.h"

#include <mutex>

namespace ridge::cuda {

/// Makes the arguments that a kernel takes for TMA. A map is encoded again only when its tensor
/// differs from that of the launch before.
class TensorMapEncoder {
public:
  struct Arguments {
    /// Appends the address of each, as `cuLaunchKernel` takes them.
    void appendTo(llvm::SmallVectorImpl<void *> &addresses);

    uint32_t hasMaps = 1;
    llvm::SmallVector<CUtensorMap, 4> maps;
  };

  TensorMapEncoder(const Driver &driver, llvm::StringRef ptx);

  /// Needs a context.
  Arguments encode(llvm::ArrayRef<Argument> arguments);

private:
  struct Entry {
    CUtensorMap map;
    TensorMapRecipe recipe;
    /// What `map` describes.
    std::optional<MappedTensor> tensor;
  };

  bool update(Entry &entry, const MappedTensor &tensor) const;

  const Driver &driver;
  std::mutex mutex;
  std::vector<Entry> entries;
};

} // namespace ridge::cuda
