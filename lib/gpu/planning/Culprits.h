// What in a kernel's source keeps an access narrow, for remarks.

#pragma once

#include "lib/analysis/AxisAnalysis.h"

namespace ridge::gpu {

/// " through 'x'", if one named parameter is the origin of `address`; else empty.
std::string describeOrigin(mlir::Value address);

/// The parameters that may put a row of `access` off a multiple of `bytes`, as "'x' and 'K'". Rows
/// run along `axis`. Empty if none is to blame.
std::string listMisalignedParameters(const Access &access, unsigned axis, int64_t bytes,
                                     const AxisAnalysis &facts);

/// Whether the addresses would be adjacent along `axis`, but for a remainder, a clamp or a choice.
bool hasBrokenRange(const Access &access, unsigned axis, const AxisAnalysis &facts);

} // namespace ridge::gpu
