// Finds what in a kernel's source keeps a launch from its roof. Nothing here recognises a kind of
// kernel: each finding follows from the counts of single ops.

#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace ridge::autotune {
class WorkAnalysis;
struct DeviceDescription;
} // namespace ridge::autotune

namespace ridge::report {

struct Bottleneck {
  /// The verdict, if this is what holds the launch back: "memory", "compute" or "latency".
  llvm::StringRef limit;
  /// Roughly how many times the roof's time it could cost. It orders findings, and is never shown.
  double slowdown = 1;
  /// The place, the cause and the cure.
  std::string advice;
};

/// The worst first. `written` is the work as the source has it, and `work` as it is done.
/// `roofSeconds` is the launch's time at the roof.
std::vector<Bottleneck> findBottlenecks(const autotune::WorkAnalysis &written,
                                        const autotune::WorkAnalysis &work,
                                        const autotune::DeviceDescription &device,
                                        double roofSeconds);

} // namespace ridge::report
