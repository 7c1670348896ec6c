// What a launch asks of a GPU, before any fitted constant turns it into time.

#pragma once

#include "autotune/device/DeviceDescription.h"
#include "autotune/roofline/Assessment.h"
#include "autotune/roofline/WorkAnalysis.h"
#include "lib/gpu/ResourcePlanner.h"

namespace ridge::autotune {

/// The ops of one block of the kernel. Amounts are for one execution by one program.
struct GpuPhase {
  /// In an average program.
  double executions = 0;

  /// At the SM's peak rates: of dots, and of the busiest other pipe.
  double dotClocks = 0, mathClocks = 0;
  double sharedClocks = 0;
  /// Of one warp: accesses to global memory, and all others.
  double accesses = 0, instructions = 0;
  /// The accesses that are wide enough for a pipeline to start them early.
  double copies = 0;
  /// How many tensor-core instructions, or shuffles, must follow one another.
  double dependentSteps = 0;
  double barriers = 0;

  /// To and from L2, in whole sectors.
  double loadedBytes = 0, storedBytes = 0;
  double lines = 0;
  /// How many round trips to memory must follow one another.
  int loadDepth = 0;
  /// How many executions' loads are in flight at once.
  int stagesAhead = 1;
};

struct GpuDemand {
  double programs = 0;
  int numWarps = 0;
  int registers = 0, spilledRegisters = 0;
  /// One program's share of an SM's shared memory.
  double carveout = 0;
  Occupancy occupancy;
  std::optional<Shortfall> shortfall;
  llvm::SmallVector<GpuPhase, 4> phases;
  /// The pipes behind `dotClocks` and `mathClocks`.
  Pipe dotPipe = Pipe::F32, mathPipe = Pipe::F32;

  /// Of the whole launch. DRAM's are for a cold L2.
  double sharedBytes = 0, l2Bytes = 0, dramBytes = 0;
  /// What all threads ask for. Several may load one element, which only L1 notices.
  double requestedBytes = 0;
  /// The share of `dramBytes` that a warm L2 would already hold.
  double residentShare = 0;
};

GpuDemand getGpuDemand(WorkAnalysis &work, const CompileOptions &options,
                       const gpu::ResourcePlan &plan, const DeviceDescription &device);

} // namespace ridge::autotune
