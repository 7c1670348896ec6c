// Estimates a cache's misses from the footprints (distinct bytes) of consecutive programs.

#pragma once

#include "autotune/roofline/WorkAnalysis.h"

namespace ridge::autotune {

struct Cache {
  double capacity;
  /// The share of the written bytes that take room in it, which non-temporal stores do not.
  double writtenShare = 1;
};

/// The bytes that a cold cache fetches while programs pass through it in launch order.
///
/// An LRU cache holds the footprint of the last n programs, for the largest n that fits, so each
/// further program misses on the bytes that it adds to that footprint. In addition, a wave of
/// `together` programs that run in lockstep fetches shared data once even if it does not fit.
double getFetchedBytes(WorkAnalysis &work, Cache cache, double together = 0);

} // namespace ridge::autotune
