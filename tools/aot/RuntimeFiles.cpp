#include "tools/aot/EmbeddedCode.h"

#include "llvm/ADT/StringExtras.h"

namespace ridge::aot {

static constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> kRuntimeFiles[] = {
#include "tools/aot/Runtime.inc"
};

std::string getRuntimeFiles(llvm::ArrayRef<llvm::StringRef> names) {
  auto read = [](llvm::StringRef name) {
    return llvm::find_if(kRuntimeFiles, [&](const auto &file) { return file.first == name; })
        ->second;
  };
  return llvm::join(llvm::map_range(names, read), "\n");
}

} // namespace ridge::aot
