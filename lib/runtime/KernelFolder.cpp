// Listing the folder at each write would cost more than compiling. So writers add their bytes to a
// tally, in a file beside the folder, and only list it after each eighth of the limit. That also
// corrects the tally for files that others have added or deleted.
//
// Nobody needs a lock to read: a file appears in one step, and stays readable once it is open.

#include "lib/runtime/KernelFolder.h"

#include "lib/runtime/CacheFolder.h"
#include "lib/runtime/FileLock.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace ridge {

namespace fs = std::filesystem;

static constexpr double kDefaultMegabytes = 1000, kMaxMegabytes = 1e12;
static constexpr uint64_t kListingsPerLimit = 8;
/// Files take whole blocks of the disk.
static constexpr uint64_t kBlockBytes = 4096;
static constexpr std::chrono::seconds kPatience{2};

namespace {

struct CachedFile {
  fs::path path;
  uint64_t bytes;
  llvm::sys::TimePoint<> lastUse;
};

struct Tally {
  /// The folder's size when it was last listed, and what has been written since.
  uint64_t listedBytes = 0, addedBytes = 0;
};

} // namespace

static uint64_t readLimit() {
  double megabytes = kDefaultMegabytes;
  llvm::StringRef text = std::getenv("RIDGE_KERNEL_CACHE_MB");
  // Not an `Error`, which a search would store as the failure of the candidate being compiled.
  if (!text.empty() && !(llvm::to_float(text, megabytes) && megabytes >= 0))
    throw std::invalid_argument(
        llvm::formatv(
            "RIDGE_KERNEL_CACHE_MB is '{0}'; it must be a number of megabytes, such as 500", text)
            .str());
  return static_cast<uint64_t>(std::min(megabytes, kMaxMegabytes) * 1e6);
}

/// Includes the drafts of writers that were killed, whose names go on after a dot.
static std::vector<CachedFile> listFiles(const fs::path &folder) {
  std::vector<CachedFile> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string stem = entry->path().stem();
    llvm::sys::fs::file_status status;
    if (stem.size() == KernelFolder::kNameLength && llvm::all_of(stem, llvm::isHexDigit) &&
        !llvm::sys::fs::status(entry->path().string(), status))
      files.push_back({entry->path(), llvm::alignTo(status.getSize(), kBlockBytes),
                       std::max(status.getLastAccessedTime(), status.getLastModificationTime())});
  }
  return files;
}

KernelFolder::KernelFolder() : folder(getCacheFolder() / "kernels"), limit(readLimit()) {}

std::unique_ptr<llvm::MemoryBuffer> KernelFolder::read(const std::string &name) const {
  fs::path path = folder / name;
  auto file = llvm::MemoryBuffer::getFile(path.string());
  if (!file)
    return nullptr;
  // Most file systems are mounted so that reading alone does not renew the time of access.
  std::array<timespec, 2> times = {{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  utimensat(AT_FDCWD, path.c_str(), times.data(), 0);
  return std::move(*file);
}

void KernelFolder::write(const std::string &name, llvm::StringRef contents) const {
  if (!writeFileAtomically(folder / name, contents))
    return;
  FileLock lock(fs::path(folder).replace_extension(".tally"), kPatience);
  if (!lock.isHeld())
    return;
  Tally tally;
  bool isKnown = pread(lock.getDescriptor(), &tally, sizeof tally, 0) == sizeof tally;
  tally.addedBytes += llvm::alignTo(contents.size(), kBlockBytes);
  if (!isKnown || tally.addedBytes > limit / kListingsPerLimit ||
      tally.listedBytes > limit - tally.addedBytes)
    tally = {.listedBytes = measureAndEvict()};
  std::ignore = pwrite(lock.getDescriptor(), &tally, sizeof tally, 0);
}

/// Leaves room for all that can be written before the next listing, and returns the size.
uint64_t KernelFolder::measureAndEvict() const {
  std::vector<CachedFile> files = listFiles(folder);
  uint64_t total = llvm::sum_of(llvm::map_range(files, std::mem_fn(&CachedFile::bytes)));
  std::ranges::sort(files, {}, &CachedFile::lastUse);
  for (const CachedFile &file : files) {
    if (total <= limit - limit / kListingsPerLimit)
      break;
    // One that cannot be removed is not counted either, or each write would list the folder.
    std::error_code ignored;
    fs::remove(file.path, ignored);
    total -= file.bytes;
  }
  return total;
}

void KernelFolder::clear() const {
  for (const CachedFile &file : listFiles(folder))
    fs::remove(file.path);
  rmdir(folder.c_str());
}

} // namespace ridge
