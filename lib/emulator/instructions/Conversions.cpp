#include "lib/emulator/instructions/FloatMode.h"
#include "lib/emulator/instructions/Lanewise.h"

namespace ridge::emulator {
namespace {

using RoundToInteger = double (*)(double);

RoundToInteger takeIntegerRounding(Decoder &decoder) {
  static const llvm::StringMap<RoundToInteger> kRoundings = {
      {"rni", [](double a) { return std::nearbyint(a); }},
      {"rzi", [](double a) { return std::trunc(a); }},
      {"rmi", [](double a) { return std::floor(a); }},
      {"rpi", [](double a) { return std::ceil(a); }},
  };
  return kRoundings.lookup(decoder.takeAny({"rni", "rzi", "rmi", "rpi"}));
}

uint64_t largestOf(const Type &type) {
  return llvm::maskTrailingOnes<uint64_t>(type.bits - type.isSigned());
}
int64_t smallestOf(const Type &type) { return type.isSigned() ? ~largestOf(type) : 0; }

Action integerToInteger(Decoder &decoder, Type to, Type from) {
  bool saturates = decoder.take("sat");
  auto convert = [=](uint64_t bits) -> uint64_t {
    uint64_t value = from.extend(bits);
    if (!saturates)
      return to.extend(value);
    if (from.isSigned() && value >> 63)
      return std::max<int64_t>(value, smallestOf(to));
    return std::min(value, largestOf(to));
  };
  return lanewise(decoder, to.bits, {from.bits}, convert, Fit::Wider);
}

Action integerToFloat(Decoder &decoder, Type to, Type from) {
  std::optional<Rounding> rounding = decoder.takeRounding();
  if (!rounding)
    decoder.reject("expected a rounding mode such as .rn");
  decoder.take("ftz");
  bool saturates = decoder.take("sat");
  auto convert = [=](uint64_t bits) {
    uint64_t value = from.extend(bits);
    bool isNegative = from.isSigned() && value >> 63;
    if (saturates)
      return to.format->encode(value && !isNegative);
    return to.format->encodeScaled(isNegative, isNegative ? -value : value, 0, *rounding);
  };
  return lanewise(decoder, to.bits, {from.bits}, convert, Fit::Wider);
}

Action floatToInteger(Decoder &decoder, Type to, Type from) {
  RoundToInteger round = takeIntegerRounding(decoder);
  if (!round)
    decoder.reject("expected a rounding mode such as .rzi");
  // These conversions always saturate.
  decoder.take("sat");
  FloatMode source{from.format, decoder.take("ftz") && from.name == "f32"};
  uint64_t ofNan = from.bits == 64 || to.bits == 64 ? uint64_t{1} << (to.bits - 1) : 0;
  double limit = std::ldexp(1, to.bits - to.isSigned());
  auto convert = [=](uint64_t bits) -> uint64_t {
    double value = round(source.read(bits));
    if (std::isnan(value))
      return to.extend(ofNan);
    if (value < 0)
      return static_cast<int64_t>(std::max<double>(value, smallestOf(to)));
    return value >= limit ? largestOf(to) : static_cast<uint64_t>(value);
  };
  return lanewise(decoder, to.bits, {from.bits}, convert, Fit::Wider);
}

Action floatToFloat(Decoder &decoder, Type to, Type from) {
  RoundToInteger round = takeIntegerRounding(decoder);
  std::optional<Rounding> rounding =
      decoder.take("rna") ? Rounding::NearestAway : decoder.takeRounding();
  if (!rounding && to.elementBits() < from.elementBits())
    decoder.reject("expected a rounding mode such as .rn");
  if (to.elementBits() == 8 || from.elementBits() == 8)
    decoder.requireTarget(89);
  if (to.elementBits() == 4 || from.elementBits() == 4)
    decoder.requireTarget(100);
  bool flushes = decoder.take("ftz");
  FloatMode source{from.format, flushes && from.name == "f32"};
  FloatMode target{to.format, flushes && to.name == "f32", decoder.take("sat"),
                   decoder.take("relu"), decoder.take("satfinite")};
  unsigned shift = to.name == "tf32" ? kTensorFloatShift : 0;
  auto convert = [=](uint64_t bits) {
    double value = source.read(bits);
    return target.write(round ? round(value) : value, rounding.value_or(Rounding::NearestEven))
           << shift;
  };

  unsigned half = to.bits / 2;
  if (to.count == 1)
    return lanewise(decoder, to.bits, {from.bits}, convert, Fit::Wider);
  if (from.count == 1)
    return lanewise(decoder, to.bits, {from.bits, from.bits}, [=](uint64_t upper, uint64_t lower) {
      return convert(upper) << half | convert(lower);
    });
  return lanewise(decoder, to.bits, {from.bits}, [=](uint64_t pair) {
    return convert(pair >> from.bits / 2) << half | convert(pair);
  });
}

/// Saturates two integers into the low bits of the result, below what a third operand held.
Action decodePack(Decoder &decoder) {
  decoder.expect("sat");
  Type to = decoder.takeType({"u16", "s16", "u8", "s8", "u4", "s4"});
  decoder.takeType({"s32"});
  auto pack = [=](int32_t upper, int32_t lower, uint64_t rest = 0) {
    for (int64_t value : {upper, lower})
      rest = rest << to.bits | (std::clamp<int64_t>(value, smallestOf(to), largestOf(to)) &
                                llvm::maskTrailingOnes<uint64_t>(to.bits));
    return rest;
  };
  if (to.bits == 16)
    return lanewise(decoder, 32, {32, 32}, pack);
  decoder.takeType({"b32"});
  return lanewise(decoder, 32, {32, 32, 32}, pack);
}

Action decodeConvert(Decoder &decoder) {
  if (decoder.take("pack"))
    return decodePack(decoder);
  Type to = decoder.takeType(), from = decoder.takeType();
  bool areFloats = to.isFloat() && from.isFloat();
  if (to.bits < 8 || from.bits < 8 || from.name == "tf32" || from.count > to.count ||
      (!areFloats && (to.count > 1 || to.name == "tf32")))
    decoder.reject("there is no such conversion");
  if (!to.isFloat() && !from.isFloat())
    return integerToInteger(decoder, to, from);
  decoder.instruction.pipe = Pipe::Special;
  if (areFloats)
    return floatToFloat(decoder, to, from);
  return to.isFloat() ? integerToFloat(decoder, to, from) : floatToInteger(decoder, to, from);
}

} // namespace

void addConversions(InstructionSet &set) { set.add({"cvt"}, decodeConvert); }

} // namespace ridge::emulator
