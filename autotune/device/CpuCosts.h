#pragma once

namespace ridge::autotune {

/// The constants of a CPU's estimate that the calibration does not measure, in clocks. They vary
/// little between out-of-order cores, so a device file states only those that it changes.
struct CpuCosts {
  /// One vector of a plain operation, of a polynomial such as `exp`, and of a load or a store.
  double plainClocks = 0.3, specialClocks = 6, accessClocks = 0.5;
  /// A vector whose elements are adjacent in memory along another axis, which takes shuffles.
  double transposedAccessClocks = 4;
  /// One element, since no vector is updated atomically.
  double atomicClocks = 25;
  /// The overhead of starting one row of a loop nest, one iteration of a kernel's loop, and one
  /// program.
  double rowClocks = 1.5, iterationClocks = 10, programClocks = 25;
  /// The horizontal reduction of one row's vector lanes, and the latency of the last row's result.
  double rowReductionClocks = 10, reductionClocks = 10;
  /// Leaving a micro-kernel's loop and entering the next, beside updating the accumulator.
  double blockClocks = 10;
  /// Writing one vector of a dot's right operand into its panel.
  double packClocks = 2.5;
  /// The cache miss at the start of a contiguous run of addresses, before the hardware prefetcher
  /// detects a stream. The back end prefetches many loads in software, but no stores.
  double loadRunClocks = 14, storeRunClocks = 10;
  /// The miss at the start of a tile with several rows, whose prefetches reach only one tile ahead.
  double tileClocks = 150;
  /// The same two where an index array says where the rows are, so that no prefetch reaches the
  /// next tile.
  double gatheredRunClocks = 90, gatheredTileClocks = 400;
  /// How long memory works on from the processor's queues, when a loop nest that keeps it busy is
  /// followed by one that does not.
  double queueClocks = 100;
  /// A fraction, not clocks: where a loop nest needs as long for computing as for L2, L3 and DRAM,
  /// how much of the one overlaps with the other.
  double hiddenShare = 0.5;

  bool operator==(const CpuCosts &) const = default;
};

} // namespace ridge::autotune
