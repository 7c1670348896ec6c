// How much of a launch's traffic a cache passes on, from the footprints of runs of programs.

#pragma once

#include "autotune/roofline/WorkAnalysis.h"

namespace ridge::autotune {

/// The bytes that a cold cache fetches while programs pass through it in launch order.
///
/// A cache that evicts the oldest data holds the footprint of the last n programs, for the largest
/// n that fits, so each further program fetches what it adds to that footprint. Besides, a wave of
/// `together` programs that run in step fetches its data once even if that does not fit.
double getFetchedBytes(WorkAnalysis &work, double capacity, double together = 0);

} // namespace ridge::autotune
