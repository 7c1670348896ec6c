#include "autotune/report/rendering/StoreReport.h"

#include "autotune/job/Config.h"
#include "autotune/job/JsonFile.h"
#include "autotune/report/Units.h"
#include "autotune/report/rendering/Json.h"
#include "autotune/report/rendering/TextTable.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::report {

using llvm::json::OStream;
using tuner::Record;

/// An export has the store's format, and not that of Ridge's other JSON.
static constexpr int kExportFormat = 2;
static constexpr size_t kShownFingerprintLength = 8;

std::vector<StoredTuning> groupByTuning(llvm::ArrayRef<Record> records) {
  llvm::MapVector<llvm::StringRef, StoredTuning> tunings;
  for (const Record &record : records) {
    if (record.timing.repeats == 0)
      continue;
    StoredTuning &tuning = tunings[record.tuning];
    ++tuning.numTimings;
    if (record.canWin() && (!tuning.best || record.timing.median < tuning.best->timing.median))
      tuning.best = &record;
  }
  std::vector<StoredTuning> result;
  llvm::copy_if(llvm::make_second_range(tunings), std::back_inserter(result),
                [](const StoredTuning &tuning) { return tuning.best != nullptr; });
  return result;
}

std::string abbreviateFingerprint(const Record &record) {
  return record.fingerprint.empty()
             ? "unknown"
             : llvm::StringRef(record.fingerprint).take_front(kShownFingerprintLength).str();
}

std::string formatStore(llvm::ArrayRef<Record> records) {
  TextTable table(
      {"<kernel", "<fingerprint", "<device", "<problem", "timings", "best", "<configuration"});
  std::vector<StoredTuning> tunings = groupByTuning(records);
  for (const auto &[best, numTimings] : tunings)
    table.addRow({best->kernel, abbreviateFingerprint(*best), best->device, best->problem,
                  std::to_string(numTimings), formatSeconds(best->timing.median), best->config});
  return tunings.empty() ? "No results are stored.\n" : table.render();
}

std::string toListJson(llvm::ArrayRef<Record> records) {
  return writeJsonDocument([&](OStream &json) {
    json.attributeArray("tunings", [&] {
      for (const auto &[best, numTimings] : groupByTuning(records))
        json.value(llvm::json::Object{{"kernel", best->kernel},
                                      {"fingerprint", best->fingerprint.empty()
                                                          ? llvm::json::Value(nullptr)
                                                          : best->fingerprint},
                                      {"device", best->device},
                                      {"problem", best->problem},
                                      {"timings", numTimings},
                                      {"config", best->config},
                                      {"time_s", toJsonNumber(best->timing.median)}});
    });
  });
}

std::string writeExport(llvm::ArrayRef<Record> records) {
  llvm::json::Value document =
      llvm::json::Object{{"format", kExportFormat}, {"timings", llvm::json::Array(records)}};
  return llvm::formatv("{0:1}\n", document);
}

std::vector<Record> readExport(const std::string &path) {
  auto fail = [&](const std::string &cause) { return Error({path}, cause); };
  llvm::json::Value document = tuner::readJsonFile(path, "exported results");
  llvm::json::Path::Root root;
  llvm::json::ObjectMapper mapper(document, root);
  int64_t format = 0;
  std::vector<Record> records;
  if (mapper && mapper.map("format", format) && (format < 1 || format > kExportFormat))
    throw fail(llvm::formatv("the file has format {0}, and this version of Ridge reads formats 1 "
                             "to {1}",
                             format, kExportFormat));
  if (format == 0 || !mapper.map("timings", records))
    throw fail("not the output of 'ridge cache export': " + llvm::toString(root.getError()));
  return records;
}

} // namespace ridge::report
