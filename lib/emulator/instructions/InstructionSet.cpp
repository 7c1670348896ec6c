#include "lib/emulator/instructions/InstructionSet.h"

namespace ridge::emulator {

static InstructionSet makeInstructionSet() {
  InstructionSet set;
  for (auto addFamily :
       {addAsyncCopies, addAtomics, addClusters, addCollectives, addComparisons, addControl,
        addConversions, addFloatArithmetic, addIntegerArithmetic, addLogic, addMemory, addMma,
        addSynchronisation, addTcgen05, addTensorMaps, addWgmma, addWmma})
    addFamily(set);
  return set;
}

DecodeFunction findDecodeFunction(const Decoder &decoder) {
  static const InstructionSet kSet = makeInstructionSet();
  DecodeFunction general = kSet.general.lookup(decoder.opcode);
  DecodeFunction onFloats = kSet.onFloats.lookup(decoder.opcode);
  return onFloats && (!general || decoder.peekType().isFloat()) ? onFloats : general;
}

} // namespace ridge::emulator
