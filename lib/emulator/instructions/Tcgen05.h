#pragma once

#include "lib/emulator/decode/Decoder.h"
#include "lib/emulator/instructions/SharedMatrix.h"
#include "lib/emulator/machine/Block.h"

namespace ridge::emulator {

/// `tcgen05.mma`, after those two words.
Action decodeTensorCoreProduct(Decoder &decoder);

TensorMemory &getTensorMemory(Warp &warp);
TensorMemory::Address locateInTensorMemory(const Warp &warp, const Address &address, unsigned lane);
/// Checks the fields that `tcgen05` adds to `wgmma`'s descriptor.
MatrixDescriptor readDescriptor(const Warp &warp, Row descriptors, unsigned lane);

} // namespace ridge::emulator
