#include "autotune/roofline/Multicast.h"

#include "lib/analysis/ProgramDependence.h"

using namespace mlir;

namespace ridge::autotune {

/// The distinct share of the bytes that the first programs load.
static double getDistinctShare(WorkAnalysis &work, int64_t programs) {
  const Footprint &footprint = work.getFootprint(programs);
  return footprint.loaded > 0 ? footprint.read.expected / footprint.loaded : 1;
}

double getMulticastSavings(WorkAnalysis &work, const gpu::ResourcePlan &plan) {
  int axis = plan.cluster.axis, size = plan.cluster.fitTo(work.getLaunch().grid.size[axis]);
  if (size == 1 || !plan.multicasts)
    return 0;
  SetVector<Value> varying = findVaryingAlong(work.getKernel(), axis);
  double produced = 0, common = 0;
  for (const AccessWork &access : work.getAccessWork()) {
    auto block = plan.blocks.find(access.op->getBlock());
    if (!access.reads || block == plan.blocks.end() || !block->second.hasProducer ||
        block->second.copies.lookup(access.op).kind != gpu::CopySummary::Kind::Tma)
      continue;
    produced += access.bytes.expected;
    common += varying.contains(access.op->getOperand(0)) ? 0 : access.bytes.expected;
  }
  double others = 1 - 1.0 / size;
  if (common > 0 || axis != 0)
    return others * common;
  // Where every tile depends on the id, as in a GEMM's bands, the first cluster speaks for all.
  return produced *
         std::clamp(1 - getDistinctShare(work, size) / getDistinctShare(work, 1), 0.0, others);
}

} // namespace ridge::autotune
