// The modifiers that several memory instructions share.

#pragma once

#include "lib/emulator/instructions/InstructionSet.h"
#include "lib/emulator/machine/Request.h"

namespace ridge::emulator {

/// Takes the semantics and the scope. All scopes act as the widest.
MemoryOrder takeMemoryOrder(Decoder &decoder);
/// Takes the cache hints, which change no result, and the policy that is then the last operand.
/// Call it once the other operands are taken.
void skipCacheHints(Decoder &decoder);
/// Marks an instruction that moves `bytes` for each lane.
void describeAccess(Decoder &decoder, unsigned bytes);
/// `st.async`, after those two words.
Action decodeAsyncStore(Decoder &decoder);

} // namespace ridge::emulator
