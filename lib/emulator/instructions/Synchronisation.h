#pragma once

#include "lib/emulator/machine/Request.h"

namespace ridge::emulator {

/// The mbarrier at a lane's address. Faults unless its initialisation is ordered before this use.
Mbarrier &findMbarrier(Warp &warp, const Address &address, unsigned lane);

} // namespace ridge::emulator
