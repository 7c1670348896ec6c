#pragma once

#include "lib/emulator/machine/Request.h"

namespace ridge::emulator {

SharedPlace locateMbarrier(const Warp &warp, const Address &address, unsigned lane);
/// The mbarrier of this block at a lane's address. Faults unless its initialisation is ordered
/// before this use.
Mbarrier &findMbarrier(Warp &warp, Address address, unsigned lane);
Mbarrier &findMbarrier(Warp &warp, SharedPlace place, unsigned lane);
/// Attaches the signal of an operation that the lane starts. With `releases`, and always for an
/// mbarrier of another block, those who wait for it also learn of all that the lane has done.
void signalLater(Warp &warp, unsigned lane, SharedPlace place, Mbarrier::Signal signal,
                 bool releases = false);

} // namespace ridge::emulator
