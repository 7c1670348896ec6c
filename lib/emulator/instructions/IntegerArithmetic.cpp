#include "lib/emulator/instructions/Lanewise.h"

namespace ridge::emulator {

__extension__ using Wide = unsigned __int128;
__extension__ using SignedWide = __int128;

static Type takeIntegerType(Decoder &decoder) {
  return decoder.takeType({"s16", "s32", "s64", "u16", "u32", "u64"});
}

static Wide widen(const Type &type, uint64_t value) {
  value = type.extend(value);
  return type.isSigned() ? SignedWide{static_cast<int64_t>(value)} : value;
}

static uint64_t highProduct(const Type &type, uint64_t a, uint64_t b) {
  return widen(type, a) * widen(type, b) >> type.bits;
}

/// Adds `term(a, b)`, or subtracts it, with the carry flag in or out or both.
template <typename Term>
static Action withCarry(Decoder &decoder, Type type, bool takesCarry, bool givesCarry, Term term) {
  bool subtracts = decoder.opcode.starts_with("sub");
  Row result = decoder.result(type.bits), first = decoder.source(type.bits);
  Row second = decoder.source(type.bits);
  Row base = decoder.opcode.starts_with("mad") ? decoder.source(type.bits) : first;
  type.kind = Type::Kind::Unsigned;
  return [=](Warp &warp, LaneMask lanes) {
    LaneMask &carries = warp.state.carries;
    for (unsigned lane : EachLane{lanes}) {
      Wide change = widen(type, term(warp[first][lane], warp[second][lane])) +
                    (takesCarry && (carries & laneBit(lane)));
      Wide sum = widen(type, warp[base][lane]) + (subtracts ? -change : change);
      warp[result][lane] = sum;
      if (givesCarry)
        carries = sum >> type.bits ? carries | laneBit(lane) : carries & ~laneBit(lane);
    }
  };
}

static Action decodeAddOrSub(Decoder &decoder) {
  bool subtracts = decoder.opcode.starts_with("sub");
  if (decoder.peekType().count > 1 && !subtracts) {
    Type type = decoder.takeType({"s16x2", "u16x2"});
    return lanewise(decoder, 32, {32, 32},
                    [=](uint64_t a, uint64_t b) { return mapElements(type, std::plus(), a, b); });
  }
  Type type = takeIntegerType(decoder);
  unsigned bits = type.bits;
  bool takesCarry = decoder.opcode.ends_with("c"), givesCarry = decoder.take("cc");
  if (takesCarry || givesCarry)
    return withCarry(decoder, type, takesCarry, givesCarry, [](uint64_t, uint64_t b) { return b; });
  if (type.name == "s32" && decoder.take("sat"))
    return lanewise(decoder, 32, {32, 32}, [=](int32_t a, int32_t b) {
      return std::clamp<int64_t>(a + (subtracts ? -int64_t{b} : b), INT32_MIN, INT32_MAX);
    });
  decoder.instruction.flow = subtracts ? Flow::Difference : Flow::Sum;
  return subtracts ? lanewise(decoder, bits, {bits, bits}, std::minus<uint64_t>())
                   : lanewise(decoder, bits, {bits, bits}, std::plus<uint64_t>());
}

/// `mul`, or `mad` with its addend.
template <typename Product>
static Action multiply(Decoder &decoder, unsigned resultBits, unsigned bits, Product product) {
  if (decoder.opcode.starts_with("mul"))
    return lanewise(decoder, resultBits, {bits, bits}, product);
  decoder.instruction.flow = Flow::Sum;
  return lanewise(decoder, resultBits, {bits, bits, resultBits},
                  [=](uint64_t a, uint64_t b, uint64_t c) { return product(a, b) + c; });
}

static Action decodeMultiply(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  if (type.bits < 64 && decoder.opcode != "madc" && decoder.take("wide"))
    return multiply(decoder, 2 * type.bits, type.bits,
                    [=](uint64_t a, uint64_t b) { return type.extend(a) * type.extend(b); });
  bool isHigh = decoder.expectAny({"lo", "hi"}) == "hi";
  auto product = [=](uint64_t a, uint64_t b) { return isHigh ? highProduct(type, a, b) : a * b; };
  bool takesCarry = decoder.opcode == "madc";
  bool givesCarry = decoder.opcode != "mul" && decoder.take("cc");
  if (takesCarry || givesCarry)
    return withCarry(decoder, type, takesCarry, givesCarry, product);
  return multiply(decoder, type.bits, type.bits, product);
}

static Action decodeMultiply24(Decoder &decoder) {
  Type type = decoder.takeType({"s32", "u32"});
  type.bits = 24;
  unsigned shift = decoder.expectAny({"lo", "hi"}) == "hi" ? 16 : 0;
  return multiply(decoder, 32, 32,
                  [=](uint64_t a, uint64_t b) { return type.extend(a) * type.extend(b) >> shift; });
}

/// PTX leaves division by zero unspecified and does not trap; the emulator gives all ones.
static Action decodeDivide(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  bool isRemainder = decoder.opcode == "rem";
  return lanewise(decoder, type.bits, {type.bits, type.bits}, [=](uint64_t a, uint64_t b) {
    a = type.extend(a);
    b = type.extend(b);
    if (b == 0)
      return ~uint64_t{0};
    uint64_t quotient = !type.isSigned()    ? a / b
                        : b == ~uint64_t{0} ? -a
                                            : static_cast<int64_t>(a) / static_cast<int64_t>(b);
    return isRemainder ? a - quotient * b : quotient;
  });
}

static Action decodeAbsOrNeg(Decoder &decoder) {
  Type type = decoder.takeType({"s16", "s32", "s64"});
  bool always = decoder.opcode == "neg";
  return lanewise(decoder, type.bits, {type.bits},
                  [=](uint64_t a) { return always || (a >> (type.bits - 1) & 1) ? -a : a; });
}

static Action decodeMinOrMax(Decoder &decoder) {
  Type type = decoder.takeType({"s16", "s32", "s64", "u16", "u32", "u64", "s16x2", "u16x2"});
  bool isMax = decoder.opcode == "max", clampsAtZero = type.isSigned() && decoder.take("relu");
  uint64_t signBit = type.isSigned() ? uint64_t{1} << (type.elementBits() - 1) : 0;
  auto choose = [=](uint64_t a, uint64_t b) {
    uint64_t chosen = ((a ^ signBit) < (b ^ signBit)) == isMax ? b : a;
    return clampsAtZero && (chosen & signBit) ? 0 : chosen;
  };
  return lanewise(decoder, type.bits, {type.bits, type.bits},
                  [=](uint64_t a, uint64_t b) { return mapElements(type, choose, a, b); });
}

static Action decodeSumOfDifference(Decoder &decoder) {
  Type type = takeIntegerType(decoder);
  unsigned bits = type.bits;
  return lanewise(decoder, bits, {bits, bits, bits}, [=](uint64_t a, uint64_t b, uint64_t c) {
    return c + (SignedWide(widen(type, a)) < SignedWide(widen(type, b)) ? b - a : a - b);
  });
}

static Action decodeDotProduct(Decoder &decoder) {
  unsigned count = decoder.opcode == "dp4a" ? 4 : 2;
  unsigned skipped = count == 2 && decoder.expectAny({"lo", "hi"}) == "hi" ? 16 : 0;
  Type left = decoder.takeType({"s32", "u32"}), right = decoder.takeType({"s32", "u32"});
  left.bits = 32 / count;
  right.bits = 8;
  return lanewise(decoder, 32, {32, 32, 32}, [=](uint64_t a, uint64_t b, uint64_t sum) {
    for (unsigned i = 0; i < count; ++i)
      sum += left.extend(a >> i * left.bits) * right.extend(b >> (skipped + i * right.bits));
    return sum;
  });
}

void addIntegerArithmetic(InstructionSet &set) {
  set.add({"add", "addc", "sub", "subc"}, decodeAddOrSub);
  set.add({"mul", "mad", "madc"}, decodeMultiply);
  set.add({"mul24", "mad24"}, decodeMultiply24);
  set.add({"div", "rem"}, decodeDivide);
  set.add({"abs", "neg"}, decodeAbsOrNeg);
  set.add({"min", "max"}, decodeMinOrMax);
  set.add({"sad"}, decodeSumOfDifference);
  set.add({"dp2a", "dp4a"}, decodeDotProduct);
}

} // namespace ridge::emulator
