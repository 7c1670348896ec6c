#pragma once

#include "tools/aot/Launcher.h"

#include "autotune/coverage/Coverage.h"

namespace ridge::aot {

/// The same analysis as a tuning's. Throws `CompilationError`.
autotune::Coverage analyseCoverage(const frontend::JitFunction &kernel, const Variant &variant);

/// The conditions, as C, under which `variant` does the whole job. Those that the `tuned` call
/// breaks are left out: it was accepted for other reasons, or its configuration is the user's own
/// decision. Throws `CompilationError`.
std::vector<std::string> writeRequirements(const frontend::JitFunction &kernel,
                                           const Variant &variant, const tuner::Call &tuned);

} // namespace ridge::aot
