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
  /// Of one warp: accesses to global memory, conversions of integers to floats, and all others.
  double accesses = 0, widenings = 0, instructions = 0;
  /// The accesses that a pipeline starts early, and those of them that move less than 16 bytes.
  double copies = 0, shortCopies = 0;
  /// The loads of a dot's operands that move less than a register.
  double narrowLoads = 0;
  /// How many tensor-core instructions, and how many shuffles, must follow one another.
  double dependentSteps = 0, dependentShuffles = 0;
  double barriers = 0;
  /// How often the producers of a cluster compare their tiles.
  int exchanges = 0;
  /// Whether one dot needs another's result.
  bool hasChainedDots = false;
  /// Whether tensor cores work on while the warps that started them wait or do something else.
  bool hasAsyncDots = false;
  /// What each thread computes and stores to shared memory for `wgmma` to read.
  double stagedElements = 0;

  /// To and from L2.
  struct Transfer {
    /// In whole sectors, and in whole cache lines.
    double bytes = 0, lines = 0;
  } loaded, stored;
  /// How many round trips to memory must follow one another.
  int loadDepth = 0;
  /// How many executions' loads are in flight at once.
  int stagesAhead = 1;

  /// How often each warp lets the tensor cores idle before its dots. In tensor memory one thread
  /// starts them for all, and an issuer has the next ones queued.
  double dotStarts = 1;
  /// Whether the threads wait for a dot in tensor memory, and the next dot for them.
  bool alternatesWithDot = false;
  /// The share of the executions that the issuer makes while the consumers are at an earlier tile.
  double aheadShare = 0;
};

struct GpuDemand {
  /// Those that do the work, and those that return before they start on it.
  double programs = 0, idlePrograms = 0;
  int numWarps = 0;
  int registers = 0, spilledRegisters = 0;
  /// The share of the spills that L1 cannot hold.
  double evictedSpillShare = 0;
  /// One program's share of an SM's shared memory.
  double carveout = 0;
  Occupancy occupancy;
  std::optional<Shortfall> shortfall;
  llvm::SmallVector<GpuPhase, 4> phases;
  /// The pipes behind `dotClocks` and `mathClocks`.
  Pipe dotPipe = Pipe::F32, mathPipe = Pipe::F32;
  /// The share of the dots that wait for other arithmetic of their warp, or it for them.
  double dependentShare = 0;

  /// Of the whole launch. DRAM's are for a cold L2.
  double sharedBytes = 0, l2Bytes = 0, dramBytes = 0;
  /// The part of `dramBytes` that is fetched for a second time. Beyond `dramBytes`: what the
  /// programs of a wave share only if they keep in step, and the spills that leave L2.
  double refetchedBytes = 0, driftingBytes = 0, spilledDramBytes = 0;
  /// Of DRAM's traffic: the runs of adjacent addresses, and the share in runs of half a cache line.
  double runsPerByte = 0, shortRunShare = 0;
  /// The most of those runs that a program loads in one execution of a block.
  double openRuns = 0;
  /// What all threads ask for. Several may load one element, which only L1 notices.
  double requestedBytes = 0;
  /// The share of `dramBytes` that a warm L2 would already hold.
  double residentShare = 0;
};

GpuDemand getGpuDemand(WorkAnalysis &work, const gpu::ResourcePlan &plan,
                       const DeviceDescription &device);

} // namespace ridge::autotune
