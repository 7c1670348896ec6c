#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/search/Ranking.h"
#include "autotune/search/Store.h"

namespace ridge::search {

/// One search's part of the results store. A store that fails costs a warning and no more.
class Logbook {
public:
  enum class Mode : uint8_t { Off, WriteOnly, ReadWrite };

  Logbook(const Job &job, const autotune::DeviceDescription &device, Tuning &tuning, Mode mode);

  /// What an earlier search stored for the candidate, or else a record with only its names.
  Record find(const RankedCandidate &ranked) const;
  void write(llvm::ArrayRef<Record> records);

private:
  void attempt(llvm::function_ref<void()> action);

  const Job &job;
  Target target;
  Tuning &tuning;
  std::string tuningKey;
  std::optional<Store> store;
  llvm::StringMap<Record> stored;
};

} // namespace ridge::search
