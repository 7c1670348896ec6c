// The instructions that the emulator knows. Each has a function that reads a statement and returns
// the action that carries it out.

#pragma once

#include "lib/emulator/decode/Decoder.h"

namespace ridge::emulator {

using DecodeFunction = Action (*)(Decoder &);

struct InstructionSet {
  /// By opcode. `onFloats` takes over where the instruction's type is a float.
  llvm::StringMap<DecodeFunction> general, onFloats;

  void add(Decoder::Names opcodes, DecodeFunction decode) {
    for (llvm::StringRef opcode : opcodes)
      general[opcode] = decode;
  }
};

void addAsyncCopies(InstructionSet &set);
void addAtomics(InstructionSet &set);
void addClusters(InstructionSet &set);
void addCollectives(InstructionSet &set);
void addComparisons(InstructionSet &set);
void addControl(InstructionSet &set);
void addConversions(InstructionSet &set);
void addFloatArithmetic(InstructionSet &set);
void addIntegerArithmetic(InstructionSet &set);
void addLogic(InstructionSet &set);
void addMemory(InstructionSet &set);
void addMma(InstructionSet &set);
void addSynchronisation(InstructionSet &set);
void addTcgen05(InstructionSet &set);
void addTensorMaps(InstructionSet &set);
void addWgmma(InstructionSet &set);
void addWmma(InstructionSet &set);

/// Null if the statement's opcode is unknown.
DecodeFunction findDecodeFunction(const Decoder &decoder);

} // namespace ridge::emulator
