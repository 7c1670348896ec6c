// Instructions on bits: moves, logic, shifts, fields and permutations.

#include "lib/emulator/instructions/Lanewise.h"

#include "llvm/ADT/StringSwitch.h"

namespace ridge::emulator {

static uint64_t lowBits(unsigned count) {
  return llvm::maskTrailingOnes<uint64_t>(std::min(count, 64u));
}

static Action decodePack(Decoder &decoder, unsigned bits, unsigned count) {
  Row result = decoder.result(bits);
  unsigned width = bits / count;
  return [=, parts = decoder.sources(count, width)](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane{lanes}) {
      uint64_t packed = 0;
      for (unsigned i = 0; i < count; ++i)
        packed |= (warp[parts[i]][lane] & lowBits(width)) << i * width;
      warp[result][lane] = packed;
    }
  };
}

static Action decodeUnpack(Decoder &decoder, unsigned bits, unsigned count) {
  unsigned width = bits / count;
  Rows parts = decoder.results(count, width);
  return [=, source = decoder.source(bits)](Warp &warp, LaneMask lanes) {
    for (unsigned i = 0; i < count; ++i)
      for (unsigned lane : EachLane{lanes})
        warp[parts[i]][lane] = warp[source][lane] >> i * width;
  };
}

static Action decodeMove(Decoder &decoder) {
  unsigned bits = decoder.takeType().bits;
  decoder.instruction.flow = Flow::Move;
  const ptx::Operand &target = decoder.peekOperand(), &value = decoder.peekOperand(1);
  auto lengthOf = [](const ptx::Operand &operand) {
    return operand.kind == ptx::Operand::Kind::Vector ? operand.elements.size() : 1;
  };
  if (lengthOf(target) == 2 || lengthOf(target) == 4)
    return decodeUnpack(decoder, bits, lengthOf(target));
  if (lengthOf(value) == 2 || lengthOf(value) == 4)
    return decodePack(decoder, bits, lengthOf(value));

  // Clocks count the warp's instructions, so loops that wait for one do end.
  if (llvm::is_contained({"%clock", "%clock64", "%globaltimer", "%globaltimer_lo"}, value.name)) {
    Row result = decoder.result(bits);
    decoder.takeOperand();
    return [=](Warp &warp, LaneMask lanes) {
      for (unsigned lane : EachLane{lanes})
        warp[result][lane] = warp.state.numInstructions;
    };
  }
  return lanewise(decoder, bits, {bits}, [](uint64_t a) { return a; });
}

static unsigned takeLogicWidth(Decoder &decoder) {
  return decoder.takeType({"pred", "b16", "b32", "b64"}).bits;
}

template <typename Combine>
static Action decodeBinaryLogic(Decoder &decoder) {
  unsigned bits = takeLogicWidth(decoder);
  return lanewise(decoder, bits, {bits, bits}, Combine());
}

static Action decodeNot(Decoder &decoder) {
  unsigned bits = takeLogicWidth(decoder);
  if (decoder.opcode == "not")
    return lanewise(decoder, bits, {bits}, std::bit_not<uint64_t>());
  return lanewise(decoder, bits, {bits}, [=](uint64_t a) { return (a & lowBits(bits)) == 0; });
}

static Action decodeLookUpTable(Decoder &decoder) {
  decoder.takeType({"b32"});
  return lanewise(decoder, 32, {32, 32, 32, 32},
                  [](uint32_t a, uint32_t b, uint32_t c, uint8_t table) {
                    uint32_t result = 0;
                    for (unsigned row = 0; row < 8; ++row)
                      if (table >> row & 1)
                        result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
                    return result;
                  });
}

static Action decodeShiftLeft(Decoder &decoder) {
  unsigned bits = decoder.takeType({"b16", "b32", "b64"}).bits;
  return lanewise(decoder, bits, {bits, 32},
                  [](uint64_t a, uint32_t amount) { return amount < 64 ? a << amount : 0; });
}

static Action decodeShiftRight(Decoder &decoder) {
  Type type = decoder.takeType({"b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64"});
  return lanewise(decoder, type.bits, {type.bits, 32},
                  [=](uint64_t a, uint32_t amount) -> uint64_t {
                    if (type.isSigned())
                      return static_cast<int64_t>(type.extend(a)) >> std::min(amount, 63u);
                    return amount < 64 ? type.extend(a) >> amount : 0;
                  });
}

/// The limit on a count of bits in a 32-bit value.
static auto takeClampOrWrap(Decoder &decoder) {
  bool clamps = decoder.expectAny({"clamp", "wrap"}) == "clamp";
  return [=](uint32_t count) { return clamps ? std::min(count, 32u) : count % 32; };
}

static Action decodeFunnelShift(Decoder &decoder) {
  decoder.takeType({"b32"});
  bool isLeft = decoder.expectAny({"l", "r"}) == "l";
  auto limit = takeClampOrWrap(decoder);
  return lanewise(decoder, 32, {32, 32, 32}, [=](uint32_t low, uint64_t high, uint32_t amount) {
    return (high << 32 | low) >> (isLeft ? 32 - limit(amount) : limit(amount));
  });
}

static Action decodeBitMask(Decoder &decoder) {
  decoder.takeType({"b32"});
  auto limit = takeClampOrWrap(decoder);
  return lanewise(decoder, 32, {32, 32}, [=](uint32_t start, uint32_t count) {
    return lowBits(limit(count)) << limit(start);
  });
}

static Action decodeExtend(Decoder &decoder) {
  Type type = decoder.takeType({"u32", "s32"});
  auto limit = takeClampOrWrap(decoder);
  return lanewise(decoder, 32, {32, 32}, [=](uint64_t a, uint32_t count) {
    Type field = type;
    field.bits = limit(count);
    return field.bits ? field.extend(a) : 0;
  });
}

static Action decodeExtractField(Decoder &decoder) {
  Type type = decoder.takeType({"u32", "u64", "s32", "s64"});
  return lanewise(decoder, type.bits, {type.bits, 32, 32},
                  [=](uint64_t a, uint8_t position, uint8_t length) -> uint64_t {
                    if (length == 0 || (position >= type.bits && !type.isSigned()))
                      return 0;
                    unsigned start = std::min<unsigned>(position, type.bits - 1);
                    Type field = type;
                    field.bits = std::min<unsigned>(length, type.bits - start);
                    return field.extend(a >> start);
                  });
}

static Action decodeInsertField(Decoder &decoder) {
  unsigned bits = decoder.takeType({"b32", "b64"}).bits;
  return lanewise(decoder, bits, {bits, bits, 32, 32},
                  [=](uint64_t field, uint64_t base, uint8_t position, uint8_t length) {
                    if (position >= bits)
                      return base;
                    uint64_t mask = lowBits(length) << position;
                    return (base & ~mask) | (field << position & mask);
                  });
}

static Action decodeCountBits(Decoder &decoder) {
  Type type = decoder.takeType({"b32", "b64"});
  if (decoder.opcode == "popc")
    return lanewise(decoder, 32, {type.bits},
                    [=](uint64_t a) { return std::popcount(type.extend(a)); });
  return lanewise(decoder, 32, {type.bits},
                  [=](uint64_t a) { return type.bits - std::bit_width(type.extend(a)); });
}

static Action decodeFindBit(Decoder &decoder) {
  Type type = decoder.takeType({"u32", "u64", "s32", "s64"});
  bool givesShift = decoder.take("shiftamt");
  return lanewise(decoder, 32, {type.bits}, [=](uint64_t a) -> uint32_t {
    a = type.extend(a);
    unsigned width = std::bit_width(type.isSigned() && a >> 63 ? ~a : a);
    return givesShift && width ? type.bits - width : width - 1;
  });
}

static Action decodeReverse(Decoder &decoder) {
  unsigned bits = decoder.takeType({"b32", "b64"}).bits;
  return lanewise(decoder, bits, {bits},
                  [=](uint64_t a) { return llvm::reverseBits(a) >> (64 - bits); });
}

static Action decodePermute(Decoder &decoder) {
  decoder.takeType({"b32"});
  // A mode is four ordinary selectors, of which the low two bits of the operand choose one.
  uint64_t selectors =
      llvm::StringSwitch<uint64_t>(decoder.takeAny({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"}))
          .Case("f4e", 0x6543'5432'4321'3210)
          .Case("b4e", 0x0123'7012'6701'5670)
          .Case("rc8", 0x3333'2222'1111'0000)
          .Case("ecl", 0x3333'3222'3211'3210)
          .Case("ecr", 0x3210'2210'1110'0000)
          .Case("rc16", 0x3232'1010'3232'1010)
          .Default(0);
  return lanewise(decoder, 32, {32, 32, 32}, [=](uint32_t low, uint64_t high, uint32_t selector) {
    if (selectors)
      selector = selectors >> selector % 4 * 16;
    uint32_t result = 0;
    for (unsigned i = 0; i < 4; ++i, selector >>= 4) {
      uint8_t byte = (high << 32 | low) >> (selector & 7) * 8;
      result |= (selector & 8 ? (byte >> 7) * 0xFFu : byte) << i * 8;
    }
    return result;
  });
}

void addLogic(InstructionSet &set) {
  set.add({"mov"}, decodeMove);
  set.add({"and"}, decodeBinaryLogic<std::bit_and<uint64_t>>);
  set.add({"or"}, decodeBinaryLogic<std::bit_or<uint64_t>>);
  set.add({"xor"}, decodeBinaryLogic<std::bit_xor<uint64_t>>);
  set.add({"not", "cnot"}, decodeNot);
  set.add({"lop3"}, decodeLookUpTable);
  set.add({"shl"}, decodeShiftLeft);
  set.add({"shr"}, decodeShiftRight);
  set.add({"shf"}, decodeFunnelShift);
  set.add({"bmsk"}, decodeBitMask);
  set.add({"szext"}, decodeExtend);
  set.add({"bfe"}, decodeExtractField);
  set.add({"bfi"}, decodeInsertField);
  set.add({"popc", "clz"}, decodeCountBits);
  set.add({"bfind"}, decodeFindBit);
  set.add({"brev"}, decodeReverse);
  set.add({"prmt"}, decodePermute);
}

} // namespace ridge::emulator
