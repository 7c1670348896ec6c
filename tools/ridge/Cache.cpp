#include "tools/ridge/Commands.h"

#include "autotune/report/StoreReport.h"
#include "autotune/report/TritonConfigs.h"
#include "autotune/report/Units.h"
#include "lib/runtime/CacheFolder.h"

namespace ridge::cli {

using search::Record;
using search::Store;

static std::vector<Record> readRecords(const CacheRequest &request) {
  if (std::error_code ignored; !std::filesystem::exists(Store::getDefaultPath(), ignored))
    return {};
  std::vector<Record> records = Store().read();
  if (request.kernel)
    std::erase_if(records, [&](const Record &record) { return record.kernel != *request.kernel; });
  return records;
}

int runCacheList(const CacheRequest &request) {
  std::vector<Record> records = readRecords(request);
  print(request.json ? report::toListJson(records)
                     : report::formatStore(records) + "\nThe store is " +
                           Store::getDefaultPath().string() + ".\n");
  return 0;
}

int runCacheExport(const CacheRequest &request) {
  std::vector<Record> records = readRecords(request);
  save(request.file.empty() ? "-" : request.file,
       request.triton ? report::writeTritonConfigs(records) : report::writeExport(records),
       Store::getDefaultPath().string());
  return 0;
}

int runCacheImport(const CacheRequest &request) {
  std::vector<Record> records = report::readExport(request.file);
  Store().write(records);
  print("Imported " + report::formatCount(std::ssize(records), "record") + ".\n");
  return 0;
}

int runCacheClear(const CacheRequest &request) {
  std::string removed = report::formatCount(Store().clear(request.kernel), "record");
  if (!request.kernel) {
    std::filesystem::remove_all(getCacheFolder() / "kernels");
    removed += " and the compiled kernels";
  }
  print("Removed " + removed + ".\n");
  return 0;
}

} // namespace ridge::cli
