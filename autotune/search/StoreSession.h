#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/search/Ranking.h"
#include "autotune/search/Surrogate.h"
#include "autotune/store/Store.h"

namespace ridge::tuner {

/// One search's part of the results store. A store that fails costs a warning and no more.
class StoreSession {
public:
  enum class Mode : uint8_t { Off, WriteOnly, ReadWrite };

  /// With no `given` store it opens the one in the cache folder.
  StoreSession(const Job &job, const autotune::DeviceDescription &device, Tuning &tuning, Mode mode,
               Store *given);

  /// What an earlier search stored for the candidate, or else a record with only its names.
  Record find(const RankedCandidate &ranked) const;
  /// The few stored problems of the same kernel whose sizes are nearest, the nearest first.
  llvm::ArrayRef<NearbyProblem> getNearby() const { return nearby; }
  void write(llvm::ArrayRef<Record> records);
  /// Whether the same search, run again, would find all that this one wrote.
  bool remembers() const { return store && mode == Mode::ReadWrite; }

private:
  void attempt(llvm::function_ref<void()> action);

  const Job &job;
  Target target;
  Tuning &tuning;
  Mode mode;
  /// For each argument, whether all the candidates pass the same value.
  std::vector<bool> isCommon;
  std::string fingerprint, family, tuningKey;
  std::optional<Store> ownStore;
  /// Null if it is off or has failed.
  Store *store = nullptr;
  llvm::StringMap<Record> stored;
  std::vector<NearbyProblem> nearby;
};

} // namespace ridge::tuner
