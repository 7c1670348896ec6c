// Instructions in which each lane computes one result from its own operands.

#pragma once

#include "lib/emulator/instructions/InstructionSet.h"
#include "lib/emulator/machine/Warp.h"

namespace ridge::emulator {

/// Takes a result and sources of the given widths. `compute` maps the sources' bits, of which
/// those above the width are garbage, to the result's.
template <size_t NumSources, typename Compute>
Action lanewise(Decoder &decoder, unsigned resultBits, const unsigned (&sourceBits)[NumSources],
                Compute compute, Fit fit = Fit::Exact) {
  Row result = decoder.result(resultBits, fit);
  return [&]<size_t... I>(std::index_sequence<I...>) -> Action {
    std::array<Row, NumSources> sources = {decoder.source(sourceBits[I], fit)...};
    return [=](Warp &warp, LaneMask lanes) {
      // Local copies let the compiler see that writing the result changes none of them.
      Compute function = compute;
      const uint64_t *in[] = {warp[sources[I]].data()...};
      uint64_t *out = warp[result].data();
      if (lanes == kAllLanes)
        for (unsigned lane = 0; lane < kWarpSize; ++lane)
          out[lane] = function(in[I][lane]...);
      else
        for (unsigned lane : EachLane{lanes})
          out[lane] = function(in[I][lane]...);
    };
  }(std::make_index_sequence<NumSources>());
}

/// For instructions that all 32 lanes run together, as `step(warp)`.
template <typename Step>
Action onWholeWarp(Step step) {
  return [=](Warp &warp, LaneMask lanes) {
    if (warp.gatherWholeWarp(lanes))
      step(warp);
  };
}

/// For instructions that change nothing that the emulator models.
inline Action doNothing() {
  return [](Warp &, LaneMask) {};
}

/// Applies `compute` to each element of values that may be packed pairs.
template <typename Compute, typename... Bits>
uint64_t mapElements(const Type &type, Compute compute, Bits... bits) {
  unsigned width = type.elementBits();
  uint64_t mask = llvm::maskTrailingOnes<uint64_t>(width), result = 0;
  for (unsigned shift = 0; shift < type.bits; shift += width)
    result |= (compute((bits >> shift & mask)...) & mask) << shift;
  return result;
}

} // namespace ridge::emulator
