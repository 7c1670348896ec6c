#include "autotune/roofline/CpuPhases.h"

using namespace mlir;

namespace ridge::autotune {

CpuPhase &CpuPhase::operator+=(const CpuPhase &other) {
  arithmetic += other.arithmetic;
  issue += other.issue;
  unhidden += other.unhidden;
  stalls += other.stalls;
  memory += other.memory;
  return *this;
}

CpuPhases::CpuPhases(const WorkAnalysis &work, const cpu::NestSchedule &schedule)
    : work(work), schedule(schedule) {
  work.getKernel().walk([&](Block *block) {
    for (const cpu::ScheduleStep &step : schedule.getSteps(*block)) {
      steps[step.op] = &step;
      for (Value tile : step.getWrites())
        steps[tile.getDefiningOp()] = &step;
      for (ReduceOp reduce : step.reductions)
        steps[reduce] = &step;
    }
  });
}

const cpu::ScheduleStep *CpuPhases::find(Operation *op) {
  if (isa<ReduceOp, ScanOp>(op->getParentOp()))
    return find(op->getParentOp());
  if (const cpu::ScheduleStep *known = steps.lookup(op))
    return known;
  const cpu::ScheduleStep *first = nullptr;
  for (Operation *user : op->getUsers()) {
    if (work.getExecutions(user->getBlock()) == 0)
      continue;
    if (const cpu::ScheduleStep *step = find(user); !first || step->time < first->time)
      first = step;
  }
  return steps[op] = first ? first : find(op->getBlock()->getTerminator());
}

CpuPhase CpuPhases::getTotal() const {
  CpuPhase total;
  for (const CpuPhase &phase : llvm::make_second_range(phases))
    total += phase;
  return total;
}

double CpuPhases::Overlap::combine(const CpuPhase &phase) const {
  auto [shorter, longer] =
      std::ranges::minmax({phase.arithmetic + phase.issue - phase.unhidden, phase.memory});
  return longer > 0 ? longer * std::pow(1 + std::pow(shorter / longer, norm), 1 / norm) : 0;
}

CpuPhase CpuPhases::addUp(Block &block, Overlap overlap, double &lost) const {
  CpuPhase total;
  double inTurns = 0;
  for (const cpu::ScheduleStep &step : schedule.getSteps(block)) {
    CpuPhase phase = phases.lookup(step.op);
    for (Region &region : step.op->getRegions())
      for (Block &inner : region)
        phase += addUp(inner, overlap, lost);
    inTurns += overlap.combine(phase);
    total += phase;
  }
  lost += std::max(
      inTurns - overlap.combine(total) - overlap.queueClocks * work.getExecutions(&block), 0.0);
  return total;
}

double CpuPhases::getClocks(Overlap overlap) const {
  double lost = 0;
  CpuPhase total = addUp(work.getKernel().front(), overlap, lost);
  return overlap.combine(total) + lost + total.unhidden + total.stalls;
}

} // namespace ridge::autotune
