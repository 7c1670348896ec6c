#include "tools/ridge/Commands.h"

#include "autotune/search/TextFile.h"

#include <filesystem>

namespace ridge::cli {

void print(llvm::StringRef text) { search::writeOutputFile("-", text); }

void save(const std::string &path, llvm::StringRef contents, const KernelRequest &inputs) {
  std::string besideKernel = std::filesystem::path(inputs.file).replace_extension(".toml");
  for (const std::string &input : {inputs.file, inputs.workload, besideKernel})
    if (std::error_code ignored; std::filesystem::equivalent(path, input, ignored))
      throw UsageError("writing to " + path + " would overwrite an input");
  search::writeOutputFile(path, contents);
}

} // namespace ridge::cli
