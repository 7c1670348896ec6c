#include "lib/emulator/instructions/FloatMode.h"
#include "lib/emulator/instructions/Lanewise.h"

namespace ridge::emulator {
namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : unsigned { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

template <typename T>
Outcome compare(T a, T b) {
  return a < b ? Less : a == b ? Equal : a > b ? Greater : Unordered;
}

unsigned takeOutcomes(Decoder &decoder, const Type &type) {
  static const llvm::StringMap<unsigned> kOrdered = {{"eq", Equal},   {"ne", Less | Greater},
                                                     {"lt", Less},    {"le", Less | Equal},
                                                     {"gt", Greater}, {"ge", Greater | Equal}};
  static const llvm::StringMap<unsigned> kUnsigned = {
      {"lo", Less}, {"ls", Less | Equal}, {"hi", Greater}, {"hs", Greater | Equal}};
  auto outcomesOf = [&](llvm::StringRef name) -> unsigned {
    if (kOrdered.contains(name))
      return kOrdered.at(name);
    if (!type.isFloat())
      return type.isSigned() ? 0 : kUnsigned.lookup(name);
    if (name.consume_back("u") && kOrdered.contains(name))
      return kOrdered.at(name) | Unordered;
    return name == "num" ? Less | Equal | Greater : name == "nan" ? unsigned{Unordered} : 0;
  };
  unsigned outcomes = outcomesOf(decoder.takeIf(outcomesOf));
  if (!outcomes)
    decoder.reject("expected a comparison such as .eq");
  return outcomes;
}

/// What `set` and `setp` share: `a OP b`, combined with an optional predicate.
class Comparison {
public:
  Comparison(Decoder &decoder, Type type)
      : type(type), mode{type.format, type.isFloat() && decoder.take("ftz")},
        outcomes(takeOutcomes(decoder, type)), combination(decoder.takeAny({"and", "or", "xor"})),
        left(decoder.source(type.bits)), right(decoder.source(type.bits)) {
    if (!combination.empty())
      other = decoder.predicate();
    if (type.isFloat())
      decoder.instruction.pipe = type.bits == 64 ? Pipe::Double : Pipe::Float;
  }

  /// The lanes in which it holds for one element of the operands, before the combination.
  LaneMask evaluate(const Warp &warp, unsigned element) const {
    auto select = [&](auto read) {
      LaneMask holding = 0;
      for (unsigned lane = 0; lane < kWarpSize; ++lane)
        holding |=
            LaneMask{(compare(read(warp[left][lane]), read(warp[right][lane])) & outcomes) != 0}
            << lane;
      return holding;
    };
    if (type.name == "f32" && !mode.flushes)
      return select([](uint32_t bits) { return std::bit_cast<float>(bits); });
    if (type.isFloat())
      return select([&](uint64_t bits) { return mode.read(bits >> element * type.elementBits()); });
    uint64_t signBit = uint64_t{type.isSigned()} << 63;
    return select([&](uint64_t bits) { return bits << (64 - type.bits) ^ signBit; });
  }

  LaneMask combine(const Warp &warp, LaneMask holding) const {
    if (combination.empty())
      return holding;
    LaneMask also = warp.select(other);
    return combination == "and"  ? holding & also
           : combination == "or" ? holding | also
                                 : holding ^ also;
  }

private:
  Type type;
  FloatMode mode;
  unsigned outcomes;
  llvm::StringRef combination;
  Row left, right;
  Predicate other;
};

Type takeComparableType(Decoder &decoder) {
  return decoder.takeType({"b16", "b32", "b64", "u16", "u32", "u64", "s16", "s32", "s64", "f32",
                           "f64", "f16", "f16x2", "bf16", "bf16x2"});
}

/// The second result is for the upper element of a pair, and otherwise for the opposite comparison.
Action decodeSetPredicate(Decoder &decoder) {
  Type type = takeComparableType(decoder);
  std::pair<Row, Row> results = decoder.resultAndPredicate(1);
  return [=, comparison = Comparison(decoder, type)](Warp &warp, LaneMask lanes) {
    LaneMask holding = comparison.evaluate(warp, 0);
    LaneMask first = comparison.combine(warp, holding);
    LaneMask second =
        comparison.combine(warp, type.count > 1 ? comparison.evaluate(warp, 1) : ~holding);
    for (unsigned lane : EachLane{lanes}) {
      warp[results.first][lane] = first >> lane;
      warp[results.second][lane] = second >> lane;
    }
  };
}

Action decodeSet(Decoder &decoder) {
  Type resultType = takeComparableType(decoder), type = takeComparableType(decoder);
  unsigned width = resultType.bits / type.count;
  uint64_t truth =
      resultType.isFloat() ? resultType.format->encode(1) : llvm::maskTrailingOnes<uint64_t>(width);
  Row result = decoder.result(resultType.bits);
  return [=, comparison = Comparison(decoder, type)](Warp &warp, LaneMask lanes) {
    LaneValues values = {};
    for (unsigned element = 0; element < type.count; ++element)
      for (unsigned lane : EachLane{comparison.combine(warp, comparison.evaluate(warp, element))})
        values[lane] |= truth << element * width;
    for (unsigned lane : EachLane{lanes})
      warp[result][lane] = values[lane];
  };
}

Action decodeSelect(Decoder &decoder) {
  unsigned bits = takeComparableType(decoder).bits;
  decoder.instruction.flow = Flow::Choice;
  if (decoder.opcode == "selp")
    return lanewise(decoder, bits, {bits, bits, 1}, [](uint64_t a, uint64_t b, uint64_t condition) {
      return condition & 1 ? a : b;
    });
  bool isFloat = decoder.takeType({"s32", "f32"}).isFloat();
  FloatMode mode{&kSingle, isFloat && decoder.take("ftz")};
  return lanewise(decoder, bits, {bits, bits, 32}, [=](uint64_t a, uint64_t b, uint32_t sign) {
    return (isFloat ? mode.read(sign) >= 0 : sign >> 31 == 0) ? a : b;
  });
}

Action decodeTestClass(Decoder &decoder) {
  Type type = decoder.takeType({"f32", "f64"});
  llvm::StringRef test =
      decoder.expectAny({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  return lanewise(decoder, 1, {type.bits}, [=](uint64_t bits) {
    double value = type.format->decode(bits);
    bool isSubnormal = value != 0 && type.format->decode(type.format->flush(bits)) == 0;
    if (std::isnan(value))
      return test == "notanumber";
    if (test == "number")
      return true;
    if (std::isinf(value))
      return test == "infinite";
    return test == "finite" || test == (isSubnormal ? "subnormal" : "normal");
  });
}

} // namespace

void addComparisons(InstructionSet &set) {
  set.add({"setp"}, decodeSetPredicate);
  set.add({"set"}, decodeSet);
  set.add({"selp", "slct"}, decodeSelect);
  set.add({"testp"}, decodeTestClass);
}

} // namespace ridge::emulator
