#include "lib/runtime/CacheFolder.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/raw_ostream.h"

#include <random>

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
  // `llvm::writeToOutput` would do this too, but it takes over the host program's signal handlers.
  std::string draft = llvm::formatv("{0}.{1:x-}", path.string(), std::random_device()());
  int descriptor = -1;
  if (llvm::sys::fs::openFileForWrite(draft, descriptor, llvm::sys::fs::CD_CreateNew))
    return false;
  llvm::raw_fd_ostream file(descriptor, /*shouldClose=*/true);
  file << contents;
  file.close();
  bool isWritten = !file.has_error() && !llvm::sys::fs::rename(draft, path.string());
  // A stream that is destroyed with an error unread, as on a full disk, aborts the process.
  file.clear_error();
  if (!isWritten)
    std::filesystem::remove(draft, ignored);
  return isWritten;
}

} // namespace ridge
