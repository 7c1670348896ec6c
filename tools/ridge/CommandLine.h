#pragma once

namespace ridge::cli {

/// The whole of the `ridge` program. Returns the exit status.
int runCommandLine(int argc, const char *const *argv);

} // namespace ridge::cli
