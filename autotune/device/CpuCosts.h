#pragma once

namespace ridge::autotune {

/// The constants of a CPU's estimate that the calibration does not measure, in clocks. They vary
/// little between out-of-order cores, so a device file states only those that it changes.
struct CpuCosts {
  /// One vector of a plain operation, of a polynomial such as `exp`, and of a load or a store.
  double plainClocks = 0.25, specialClocks = 6, accessClocks = 0.5;
  /// A vector whose elements are adjacent in memory along another axis, which takes shuffles.
  double transposedAccessClocks = 4;
  /// One element, since no vector is updated atomically.
  double atomicClocks = 20;
  /// The overhead of starting one row of a loop nest, one iteration of a kernel's loop, and one
  /// program.
  double rowClocks = 2, iterationClocks = 10, programClocks = 60;
  /// The horizontal reduction of one row's vector lanes, and the latency of the last row's result.
  double rowReductionClocks = 10, reductionClocks = 20;
  /// Leaving a micro-kernel's loop and entering the next, beside updating the accumulator.
  double blockClocks = 10;
  /// Writing one vector of a dot's right operand into its panel.
  double packClocks = 1.2;
  /// The cache miss at the start of a contiguous run of addresses, before the hardware prefetcher
  /// detects a stream. The back end prefetches many loads in software, but no stores.
  double loadRunClocks = 8, storeRunClocks = 16;
  /// A fraction, not clocks: how much of the time spent on L2, L3 and DRAM overlaps with
  /// computation.
  double hiddenShare = 0.4;

  bool operator==(const CpuCosts &) const = default;
};

} // namespace ridge::autotune
