// What every device checks before it runs a launch.

#pragma once

#include "lib/core/Error.h"
#include "lib/core/Launch.h"

namespace ridge {

inline void checkArgumentCount(llvm::StringRef kernel, size_t wanted, size_t given) {
  if (given != wanted)
    throw Error("'" + kernel + "' takes " + llvm::Twine(wanted) + " arguments, but " +
                llvm::Twine(given) + " were given");
}

/// A cooperative kernel's programs wait for each other, so a grid of more than the `limit` that a
/// device runs at once would hang. Throws `OutOfResources` for it.
inline void checkCooperativeGrid(bool isCooperative, const Grid &grid, int64_t limit) {
  if (isCooperative && grid.numPrograms() > limit)
    throw OutOfResources("programs at once for launch_cooperative_grid", grid.numPrograms(), limit);
}

} // namespace ridge
