// Puts compiled kernels into C, with the part of the runtime that launches them. Each writer
// defines the array `ridge_codes`, `struct ridge_argument`, `ridge_run` and `ridge_release`.

#pragma once

#include "lib/core/CompiledKernel.h"

namespace ridge::aot {

/// The text of these files of the launchers' runtime, one after another.
std::string getRuntimeFiles(llvm::ArrayRef<llvm::StringRef> names);

/// The kernels' symbols include `prefix`, so that several launchers can be linked together.
std::string embedCpuCode(llvm::ArrayRef<CompiledKernel> codes, const std::string &prefix);
std::string embedGpuCode(llvm::ArrayRef<CompiledKernel> codes);

} // namespace ridge::aot
