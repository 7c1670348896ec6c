#include "autotune/workloads/ProblemFiles.h"

#include "lib/core/TextFile.h"
#include "lib/frontend/KernelFile.h"
#include "lib/frontend/Limits.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <filesystem>

namespace ridge::tuner {

using llvm::formatv;
using llvm::StringRef;

KernelRef parseKernel(const std::string &text, const std::string &path, StringRef name) {
  std::vector<KernelRef> kernels = frontend::parseKernelFile(text, path);
  if (kernels.empty())
    throw Error({path},
                "the file has no function marked @triton.jit or @ridge.jit at its top level");

  std::string wanted = name.empty() ? std::filesystem::path(path).stem().string() : name.str();
  // As in Python, a later definition replaces an earlier one.
  for (const KernelRef &kernel : llvm::reverse(kernels))
    if (kernel->name() == wanted)
      return kernel;

  if (name.empty())
    if (std::vector<KernelRef> entries = frontend::findEntryPoints(kernels); entries.size() == 1)
      return entries.front();

  auto names = llvm::map_to_vector(kernels, [](const KernelRef &each) { return each->name(); });
  if (name.empty())
    throw Error({path}, formatv("the file has several kernels ({0}); choose one with --kernel-name",
                                llvm::join(names, ", ")));
  throw Error({path}, formatv("the file has no kernel '{0}' (it has: {1}){2}", name,
                              llvm::join(names, ", "), suggestName(name, names)));
}

KernelRef loadKernel(const std::string &path, StringRef name) {
  return parseKernel(readTextFile(path, "file", frontend::kMaxSourceBytes), path, name);
}

KernelRef ProblemFiles::parseKernel(StringRef name) const {
  return tuner::parseKernel(kernelText, kernelPath, name);
}

ProblemFiles ProblemFiles::read(const std::string &kernelPath, StringRef kernelName,
                                const std::string &workloadPath) {
  ProblemFiles files{
      .kernelPath = kernelPath, .workloadPath = workloadPath, .kernelName = kernelName.str()};
  if (workloadPath.empty())
    files.workloadPath = std::filesystem::path(kernelPath).replace_extension(".toml");
  if (files.workloadPath == kernelPath)
    throw Error({kernelPath}, "this is the workload; name the kernel's Python file instead");

  files.kernelText = readTextFile(kernelPath, "file", frontend::kMaxSourceBytes);
  if (std::error_code ignored;
      workloadPath.empty() && !std::filesystem::exists(files.workloadPath, ignored)) {
    // A mistake in the kernel file is reported before the missing workload.
    files.parseKernel(kernelName);
    throw Error({files.workloadPath},
                "there is no such workload, which must say how to call the kernel; "
                "write one (see docs/workloads.md) or name one with --workload");
  }
  files.workloadText = readTextFile(files.workloadPath, "workload", kMaxHandwrittenBytes);
  return files;
}

} // namespace ridge::tuner
