#pragma once

#include "lib/emulator/decode/Decoder.h"

namespace ridge::emulator {

/// How an atomic or a reduction combines an old value with its operand.
class Combiner {
public:
  enum class Operation : uint8_t { Add, Min, Max, And, Or, Xor, Increment, Decrement, Exchange };

  /// Takes `.add`, `.max` or the like.
  static Operation takeOperation(Decoder &decoder);

  Combiner(Operation operation, Type type) : operation(operation), type(type) {}

  uint64_t operator()(uint64_t old, uint64_t operand) const;

private:
  uint64_t combineFloats(uint64_t old, uint64_t operand) const;

  Operation operation;
  Type type;
};

} // namespace ridge::emulator
