#include "lib/runtime/CacheFolder.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

namespace ridge {

std::filesystem::path getCacheFolder() {
  if (const char *folder = std::getenv("RIDGE_CACHE_DIR"); folder && *folder)
    return folder;
  llvm::SmallString<128> folder;
  if (!llvm::sys::path::cache_directory(folder))
    llvm::sys::path::system_temp_directory(/*erasedOnReboot=*/false, folder);
  return std::filesystem::path(folder.c_str()) / "ridge";
}

bool writeFileAtomically(const std::filesystem::path &path, llvm::StringRef contents) {
  std::error_code ignored;
  std::filesystem::create_directories(path.parent_path(), ignored);
  return !llvm::errorToBool(llvm::writeToOutput(path.string(), [&](llvm::raw_ostream &file) {
    file << contents;
    // A stream that is destroyed with an error unread, as on a full disk, aborts the process.
    auto &descriptor = static_cast<llvm::raw_fd_ostream &>(file);
    descriptor.flush();
    std::error_code error = descriptor.error();
    descriptor.clear_error();
    return llvm::errorCodeToError(error);
  }));
}

} // namespace ridge
