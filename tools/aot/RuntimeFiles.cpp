#include "tools/aot/EmbeddedCode.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace ridge::aot {

std::string getRuntimeFiles(llvm::ArrayRef<llvm::StringRef> names) {
  static const llvm::StringMap<llvm::StringRef> kFiles = {
#include "tools/aot/Runtime.inc"
  };
  return llvm::join(llvm::map_range(names, [](auto name) { return kFiles.at(name); }), "\n");
}

} // namespace ridge::aot
