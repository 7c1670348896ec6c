// docs/command-line.md lists the keys.

#pragma once

#include "autotune/search/Tuning.h"

namespace ridge::report {

/// The output of `ridge tune --json`.
std::string toJson(const tuner::Tuning &tuning);

/// The output of `ridge run --json`, for a tuning of one candidate.
std::string toRunJson(const tuner::Tuning &run);

/// Adds `config` to the open object, under `key`.
void writeConfig(llvm::json::OStream &json, llvm::StringRef key, const tuner::Config &config);

} // namespace ridge::report
