// What one launch computes and moves, whatever the device and the number of warps and stages.

#pragma once

#include "autotune/device/Pipe.h"
#include "autotune/roofline/Count.h"
#include "autotune/roofline/Reach.h"
#include "lib/compiler/KernelModule.h"
#include "lib/core/Launch.h"

namespace ridge::autotune {

class IndexArrays;

struct WorkCounts {
  int64_t programs = 0;
  /// Operations on whole tiles, padding included.
  PerPipe<Count> issued;
  /// Operations on the elements that masks leave on.
  PerPipe<Count> useful;
  /// Bytes that loads and stores ask for, within their masks.
  Count loadedBytes, storedBytes;
  /// Distinct bytes read plus distinct bytes written: the traffic of a cold, unbounded cache.
  Count uniqueBytes;
  /// Whether every access is known to lie within the buffer that its address comes from.
  bool staysInBuffers = true;
  /// One for each argument of the launch.
  std::vector<ArgumentReach> reaches;
  /// One sentence for each thing that depends on data that is not at hand, with its place and what
  /// was assumed.
  std::vector<std::string> assumptions;

  /// The useful operations of every pipe but `Pipe::Integer`.
  double flops() const;
  /// Nothing if the assumptions make too little difference to change a verdict.
  std::optional<WorkRange> getRange() const;
};

/// Optimises `kernel` and counts its work. Memory is read only through `arrays`, so addresses may
/// be made up: distinct buffers need only be far apart, and `Argument::begin` and `end`, if given,
/// limit the reach of data-dependent addresses. Throws `CompilationError`.
WorkCounts countWork(KernelModule &kernel, const Launch &launch, IndexArrays *arrays = nullptr);

} // namespace ridge::autotune
