#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace ridge::autotune {

/// The constants of a GPU's estimate that no datasheet gives. Times are in clocks of one SM.
struct GpuCosts {
  /// The shares of the peaks that tensor cores and shared memory sustain, and DRAM.
  double dotEfficiency = 0, dramEfficiency = 0;
  /// The fraction of the bytes that SMs request which reaches L2, after identical requests have
  /// been merged.
  double l2Share = 0;
  /// What DRAM takes longer for runs of addresses that fill only half of a cache line.
  double shortRunLoss = 0;
  /// What it takes longer for each 256 runs that an SM's programs read at once, since those compete
  /// for its open rows.
  double openRunLoss = 0;
  /// How much DRAM feels of the bytes that L2 has to fetch again, and the most that it feels of
  /// those that a wave would share if its programs did not drift apart.
  double refetchShare = 0, driftShare = 0;

  /// The latency of a global load that hits L2, what a miss adds, and what each of the program's
  /// warps adds, since they wait for the last one's data.
  double loadClocks = 0, missClocks = 0, warpLoadClocks = 0;
  /// A tile's last line waits behind the others, for this many times their time on the SM's path.
  double queueFactor = 0;
  /// The share of that time for which a warp stalls on the copies that its queue has no room for.
  double burstShare = 0;
  /// The barriers of one exchange through shared memory: the wait of a program, and how long the
  /// banks idle for each warp of a scheduler.
  double barrierClocks = 0, idleBankClocks = 0;
  /// From the end of one program to the first load of the next, and starting each warp of the first
  /// wave on an SM.
  double programClocks = 0, warpStartClocks = 0;
  /// Programs do not end in step, which evens out this share of what a partial last wave wastes.
  double stagger = 0;
  /// The interval between two instructions that one warp issues.
  double issueClocks = 0;
  /// From one tensor-core instruction to the next on the same accumulator.
  double dotStepClocks = 0;
  /// How long a tensor core idles each time that a warp's dots start.
  double dotStartClocks = 0;
  /// What synchronous dots take longer if no other warp of the scheduler fills their gaps.
  double loneWarpLoss = 0;
  /// The stall of each tensor-core instruction for its operands, in a loop whose software pipeline
  /// has no spare stage.
  double operandClocks = 0;
  /// The stall of `wgmma` for an operand that threads compute and store to shared memory.
  double stagingClocks = 0;
  /// The stall for an asynchronous copy of less than 16 bytes, for an operand's load of less than
  /// 4, and for a spilled register that has left L1.
  double shortCopyClocks = 0, narrowLoadClocks = 0, spillClocks = 0;
  /// What an SM's path to L2 takes for each 128-byte line that it touches, and for each byte.
  double lineClocks = 0, byteClocks = 0;

  /// Instructions issued for one global access, with its address and predicate; for one spilled
  /// register in each iteration; for turning one integer into a float; and for an iteration's
  /// counters.
  double accessInstructions = 0, spillInstructions = 0, widenInstructions = 0, loopInstructions = 0;
  /// The same for a copy in a pipeline's prologue, whose address and mask are computed afresh.
  double fillInstructions = 0;
  /// Shared memory is carved out of L1. This is the share by which an SM slows if it takes all.
  double carveoutLoss = 0;
  /// How far programs of two or three warps share schedulers while others stay idle.
  double crowding = 0;
  /// Overlapping times a and b take (a^n + b^n)^(1/n): 1 is their sum, and a large n the longer.
  /// These are for the programs of one SM; for its resources, where dots and other arithmetic wait
  /// for each other; and for the SMs, L2 and DRAM.
  double overlapNorm = 0, dependentNorm = 0, memoryNorm = 0;

  struct Constant {
    llvm::StringRef key;
    double GpuCosts::*member;
    /// What is physically plausible, for fitting.
    double min, max;
    /// A device file may leave any other as on a typical card of its architecture.
    bool isRequired = false;
  };
  static llvm::ArrayRef<Constant> getConstants();
};

} // namespace ridge::autotune
