#include "tools/ridge/Commands.h"

#include "autotune/report/Units.h"
#include "autotune/report/rendering/StoreReport.h"
#include "autotune/report/rendering/TritonConfigs.h"
#include "lib/frontend/JitFunction.h"
#include "lib/runtime/KernelFolder.h"

namespace ridge::cli {

using tuner::Record;
using tuner::Store;

namespace {

/// Each action of `ridge cache` has flags for a part of this.
struct CacheRequest {
  std::optional<std::string> kernel;
  std::string kernelFile;
  std::string file;
  bool triton = false;
  bool json = false;
};

} // namespace

static std::vector<Record> readRecords(const CacheRequest &request) {
  std::set<std::string> fingerprints;
  if (!request.kernelFile.empty())
    for (const auto &kernel : frontend::readKernelFile(request.kernelFile))
      fingerprints.insert(kernel->fingerprint());
  if (std::error_code ignored; !std::filesystem::exists(Store::getDefaultPath(), ignored))
    return {};
  std::vector<Record> records = Store().read();
  std::erase_if(records, [&](const Record &record) {
    return (request.kernel && record.kernel != *request.kernel) ||
           (!request.kernelFile.empty() && !fingerprints.contains(record.fingerprint));
  });
  return records;
}

static void runCacheList(const CacheRequest &request) {
  std::vector<Record> records = readRecords(request);
  print(request.json ? report::toListJson(records)
                     : report::formatStore(records) + "\nThe store is " +
                           Store::getDefaultPath().string() + ".\n");
}

static void runCacheExport(const CacheRequest &request) {
  std::vector<Record> records = readRecords(request);
  save(request.file.empty() ? "-" : request.file,
       request.triton ? report::writeTritonConfigs(records) : report::writeExport(records),
       Store::getDefaultPath().string());
}

static void runCacheImport(const CacheRequest &request) {
  std::vector<Record> records = report::readExport(request.file);
  Store().write(records);
  print("Imported " + report::formatCount(std::ssize(records), "record") + ".\n");
}

static void runCacheClear(const CacheRequest &request) {
  if (request.kernel) {
    print("Removed " + report::formatCount(Store().clear(request.kernel), "record") + ".\n");
    return;
  }
  // These go first, since a store of a newer format refuses to be cleared.
  KernelFolder().clear();
  try {
    Store store;
    store.verify();
    print("Removed " + report::formatCount(store.clear(), "record") +
          " and the compiled kernels.\n");
  } catch (const tuner::DamagedStore &) {
    print("Removed the compiled kernels, and set the damaged store aside as " +
          Store::setAside(Store::getDefaultPath()).string() + ".\n");
  }
}

static void addKernelFilter(Command &command, CacheRequest &request) {
  command.addParsed("--kernel-name", "NAME", "Only this kernel's results",
                    [&](const std::string &name) { request.kernel = name; });
}

static void addReadingFilters(Command &command, CacheRequest &request) {
  addKernelFilter(command, request);
  command.addText("--kernel-file", "FILE",
                  "Only the results of this file's kernels, as they are now", request.kernelFile);
}

static void addCacheListFlags(Command &command, CacheRequest &request) {
  addReadingFilters(command, request);
  addJsonFlag(command, request.json);
  command.setExamples(R"(
  ridge cache list --kernel-name matmul)");
}

static void addCacheExportFlags(Command &command, CacheRequest &request) {
  addReadingFilters(command, request);
  command.addText("-o,--output", "FILE", "Where to write them", request.file);
  command.addSwitch("--triton", "Write the winners as lists of triton.Config", request.triton);
  command.setExamples(R"(
  ridge cache export -o timings.json
  ridge cache export --kernel-name matmul --triton)");
}

static void addCacheImportFlags(Command &command, CacheRequest &request) {
  command.addArgument("FILE", "The output of 'export'", request.file);
  command.setExamples(R"(
  ridge cache import timings.json)");
}

static void addCacheClearFlags(Command &command, CacheRequest &request) {
  addKernelFilter(command, request);
  command.setExamples(R"(
  ridge cache clear --kernel-name matmul)");
}

void addCacheCommand(Command &program) {
  Command cache = program.addCommand("cache", "List, export, import or clear stored results",
                                     [] { runCacheList({}); });
  cache.addCommand("list", "Show each tuning's winner", addCacheListFlags, runCacheList);
  cache.addCommand("export", "Write the timings as JSON", addCacheExportFlags, runCacheExport);
  cache.addCommand("import", "Add exported timings", addCacheImportFlags, runCacheImport);
  cache.addCommand("clear", "Remove timings and compiled kernels", addCacheClearFlags,
                   runCacheClear);
  cache.setExamples(R"(
  ridge cache
  ridge cache export -o timings.json)");
}

} // namespace ridge::cli
