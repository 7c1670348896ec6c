// Triton's launch options. Each takes effect, or gets a remark if it concerns only speed, or is
// refused. docs/python.md has the table.

#pragma once

#include "python/src/Call.h"

namespace ridge::python {

/// The defaults, as Triton's environment variables change them. Throws `Error`.
CompileOptions getDefaultOptions();

/// Whether the environment overrules `enable_fp_fusion`.
bool isFusionForbidden();

/// Reads one keyword argument into `call`; false if no option has that name. Raises `TypeError` for
/// a value of the wrong type, and throws `Error` for one that is refused.
bool readOption(llvm::StringRef name, nb::handle value, Call &call);

/// Gives the call's options the target of its device, and checks them. Throws `Error`.
void completeOptions(Call &call);

/// A remark for each option of the call that has no effect on its device.
std::vector<std::string> remarkOnOptions(const Call &call);

std::vector<std::string> getOptionNames();

} // namespace ridge::python
