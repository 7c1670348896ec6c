// Says how long a configuration must take and how long it probably takes, without compiling it.

#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/roofline/Assessment.h"
#include "autotune/roofline/WorkCounts.h"

namespace ridge::autotune {

/// The model of one launch of one specialisation on one device. It counts once, and then assesses
/// any number of warps and stages cheaply. `kernel` and `device` must outlive it. Different models
/// may be used on different threads.
class CostModel {
public:
  /// Takes `launch` and `arrays` as `countWork` does. Throws `CompilationError`.
  CostModel(KernelModule &kernel, const Launch &launch, const DeviceDescription &device,
            CacheState caches = CacheState::Warm, IndexArrays *arrays = nullptr);
  CostModel(CostModel &&) noexcept;
  ~CostModel();

  const WorkCounts &counts() const;

  /// `options.target` is taken from the device. Throws `CompilationError`.
  Assessment assess(CompileOptions options);

private:
  struct State;
  std::unique_ptr<State> state;
};

} // namespace ridge::autotune
