#pragma once

#include "autotune/roofline/WorkAnalysis.h"
#include "lib/cpu/planning/NestSchedule.h"

namespace ridge::autotune {

/// What one step of a CPU's schedule takes in a whole launch, in the clocks of one thread.
struct CpuPhase {
  /// The core's own time: arithmetic, and all other instructions.
  double arithmetic = 0, issue = 0;
  /// The part of that during which memory idles.
  double unhidden = 0;
  /// Waits for single cache lines, which overlap with nothing.
  double stalls = 0;
  /// The time of the caches beyond L1 and of DRAM, which work beside the core.
  double memory = 0;

  CpuPhase &operator+=(const CpuPhase &other);
};

/// A thread runs one loop nest after another, and memory can only work during those that load,
/// prefetch or store. So a softmax waits for memory while it writes its rows, although memory idled
/// while it took their exponentials. The processor's queues even that out only for short rows.
class CpuPhases {
public:
  /// Both must outlive it.
  CpuPhases(const WorkAnalysis &work, const cpu::NestSchedule &schedule);

  /// The step that is the first to evaluate `op`, and its phase.
  const cpu::ScheduleStep *find(mlir::Operation *op);
  CpuPhase &operator[](mlir::Operation *op) { return phases[find(op)->op]; }
  CpuPhase getTotal() const;

  /// How a core and memory overlap.
  struct Overlap {
    /// Within a phase, times a and b together take (a^n + b^n)^(1/n).
    double norm;
    /// How much of what phases lose by taking turns is made up in each turn.
    double queueClocks;

    double combine(const CpuPhase &phase) const;
  };
  /// Of all phases together.
  double getClocks(Overlap overlap) const;

private:
  /// Returns the sum of the phases in `block`, and adds what they lose by taking turns to `lost`.
  CpuPhase addUp(mlir::Block &block, Overlap overlap, double &lost) const;

  const WorkAnalysis &work;
  const cpu::NestSchedule &schedule;
  llvm::DenseMap<mlir::Operation *, const cpu::ScheduleStep *> steps;
  llvm::MapVector<mlir::Operation *, CpuPhase> phases;
};

} // namespace ridge::autotune
