// docs/command-line.md lists the keys.

#pragma once

#include "autotune/search/Tuning.h"

namespace ridge::report {

/// The output of `ridge tune --json`.
std::string toJson(const search::Tuning &tuning);

/// The output of `ridge run --json`, for a tuning of one candidate.
std::string toRunJson(const search::Tuning &run);

} // namespace ridge::report
