#pragma once

#include "autotune/roofline/WorkAnalysis.h"

namespace ridge::autotune {

/// The work of a launch as the CPU's back end does it: counted on the kernel that its passes hand
/// to the lowering, with a grid that has one program for each set that are joined.
class CpuWork {
public:
  /// `written` is the work of the `unoptimised` kernel, whose launch and arrays this takes.
  CpuWork(mlir::ModuleOp unoptimised, WorkAnalysis &written, const CompileOptions &options,
          int threads);

  WorkAnalysis &get() { return *work; }
  /// What all counts must be multiplied by. Joined programs are counted as if all were like the
  /// first, which at ragged edges leaves some work out or has it twice.
  double getScale() const { return scale; }

private:
  mlir::OwningOpRef<mlir::ModuleOp> module;
  std::optional<WorkAnalysis> work;
  double scale = 1;
};

} // namespace ridge::autotune
