#pragma once

#include "lib/gpu/planning/TmaBox.h"

namespace ridge::gpu {

/// Replaces `store` by a write to a new buffer, which it returns, and a copy from there: by TMA, or
/// by the threads if a guard fails.
LocalStoreOp storeByTma(StoreOp store, TmaBox box, bool isAsync);

} // namespace ridge::gpu
