#pragma once

#include "lib/emulator/decode/Decoder.h"

namespace ridge::emulator {

/// The rest of `cp.async.bulk` or `cp.reduce.async.bulk`: the copies that the TMA unit makes.
Action decodeBulkCopy(Decoder &decoder);

} // namespace ridge::emulator
