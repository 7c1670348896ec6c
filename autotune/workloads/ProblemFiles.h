#pragma once

#include "lib/frontend/JitFunction.h"

namespace ridge::tuner {

using KernelRef = std::shared_ptr<const frontend::JitFunction>;

/// The kernel called `name` in a file. Without a name: the one named like the file, or else the
/// only one that no other uses. Throws `Error`.
KernelRef loadKernel(const std::string &path, llvm::StringRef name = {});
/// The same, where `text` is what the file holds.
KernelRef parseKernel(const std::string &text, const std::string &path, llvm::StringRef name);

/// A kernel file and its workload as text, which is all that another machine needs of them.
struct ProblemFiles {
  std::string kernelPath, kernelText, workloadPath, workloadText;
  /// Empty if the workload or `loadKernel`'s rule chooses.
  std::string kernelName;

  /// The workload is by default the TOML file of the kernel file's name. Throws `Error`.
  static ProblemFiles read(const std::string &kernelPath, llvm::StringRef kernelName = {},
                           const std::string &workloadPath = {});

  /// Finds a kernel as `loadKernel` does.
  KernelRef parseKernel(llvm::StringRef name) const;
};

} // namespace ridge::tuner
