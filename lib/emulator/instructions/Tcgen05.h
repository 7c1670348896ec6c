#pragma once

#include "lib/emulator/decode/Decoder.h"
#include "lib/emulator/instructions/SharedMatrix.h"
#include "lib/emulator/machine/Cluster.h"

namespace ridge::emulator {

/// `tcgen05.mma`, after those two words.
Action decodeTensorCoreProduct(Decoder &decoder, bool isPaired);

TensorMemory &getTensorMemory(Block &block);
/// The lane's block, or for `.cta_group::2` both blocks of its pair.
llvm::SmallVector<Block *, 4> reachGroup(Warp &warp, unsigned lane, bool isPaired);
TensorMemory::Address locateInTensorMemory(const Warp &warp, const Address &address, unsigned lane);
/// Checks the fields that `tcgen05` adds to `wgmma`'s descriptor.
MatrixDescriptor readDescriptor(const Warp &warp, Row descriptors, unsigned lane);

} // namespace ridge::emulator
