#include "autotune/roofline/WorkCounts.h"

#include "autotune/roofline/WorkAnalysis.h"

namespace ridge::autotune {

double WorkCounts::flops() const {
  double total = 0;
  for (Pipe pipe : kAllPipes)
    if (pipe != Pipe::Integer)
      total += useful[pipe].expected;
  return total;
}

WorkCounts countWork(KernelModule &kernel, const Launch &launch) {
  kernel.optimise();
  return WorkAnalysis(kernel.function(), launch).getCounts();
}

} // namespace ridge::autotune
