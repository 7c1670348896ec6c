#pragma once

#include "autotune/search/Store.h"
#include "autotune/search/Tuning.h"

namespace ridge::report {

/// A Python file that defines `KERNEL_configs`, a list for `triton.autotune`: the shortlist, best
/// first.
std::string writeTritonConfigs(const search::Tuning &tuning);

/// The same with one list for each kernel, which holds its winner on each problem and device.
std::string writeTritonConfigs(llvm::ArrayRef<search::Record> records);

} // namespace ridge::report
