#include "autotune/roofline/Roofline.h"

#include <algorithm>
#include <cmath>

namespace ridge::autotune {

RooflinePoint placeOnRoofline(double flops, double bytes, double peakFlops, double bandwidth) {
  double intensity = bytes > 0 ? flops / bytes : flops > 0 ? HUGE_VAL : 0;
  double ridge = peakFlops / bandwidth;
  return {.intensity = intensity,
          .ridge = ridge,
          .peakFlops = peakFlops,
          .attainableFlops = std::min(peakFlops, intensity * bandwidth),
          .seconds = std::max(flops / peakFlops, bytes / bandwidth),
          .isComputeBound = intensity >= ridge};
}

} // namespace ridge::autotune
