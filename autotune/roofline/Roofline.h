#pragma once

namespace ridge::autotune {

/// A piece of work under the classic roof of one peak rate and one bandwidth.
struct RooflinePoint {
  /// FLOPs over bytes; infinite if nothing is moved.
  double intensity = 0;
  /// The intensity at which the slope meets the flat roof.
  double ridge = 0;
  /// The flat roof, in FLOPs a second. For a mix of pipes, the rate at which the mix can run.
  double peakFlops = 0;
  /// The roof above this point, in FLOPs a second.
  double attainableFlops = 0;
  /// The time at the roof.
  double seconds = 0;
  bool isComputeBound = false;

  /// The ceiling above it.
  const char *side() const { return isComputeBound ? "compute" : "memory"; }
};

RooflinePoint placeOnRoofline(double flops, double bytes, double peakFlops, double bandwidth);

} // namespace ridge::autotune
