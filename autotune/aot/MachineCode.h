// Puts code for the CPU into a C file.

#pragma once

#include "lib/core/CompiledKernel.h"

namespace ridge::aot {

/// An `__asm__` statement that defines the kernel's function as `symbol`. It holds the bytes and
/// relocations of the object file, so the user's assembler need not know the instructions.
std::string embedObject(const CompiledKernel &kernel, const std::string &symbol);

/// Defines `ridge_find_missing_feature`, which names an extension that code for `target` may use
/// and that the processor lacks.
std::string writeFeatureCheck(Target target);

} // namespace ridge::aot
