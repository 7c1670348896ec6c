#pragma once

#include "autotune/search/Expression.h"
#include "lib/runtime/HostBuffer.h"

namespace ridge::search {

/// The contents that a workload's `init` gives a buffer: a distribution such as `uniform(-1, 1)`,
/// or a formula of the element's position `i`. Random data depends only on the buffer's name, so
/// that a run can be repeated. Throws `Error`.
std::unique_ptr<HostBuffer> makeInitialData(const BufferLayout &layout,
                                            const std::optional<Expression> &init,
                                            const Config &names);

} // namespace ridge::search
