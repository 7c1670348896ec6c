// Arithmetic on floats. f32 and f64 use the host's; other types are computed in double and rounded
// once. The `.approx` instructions get the host's result, which is within their stated error.

#include "lib/emulator/instructions/FloatMode.h"
#include "lib/emulator/instructions/Lanewise.h"

#include <cfenv>

namespace ridge::emulator {
namespace {

template <size_t, typename T>
using Each = T;

/// The rounding mode is switched around an indirect call, which no compiler moves arithmetic
/// across.
Action withRounding(Rounding rounding, Action action) {
  if (rounding == Rounding::NearestEven)
    return action;
  int mode = rounding == Rounding::TowardZero ? FE_TOWARDZERO
             : rounding == Rounding::Up       ? FE_UPWARD
                                              : FE_DOWNWARD;
  return [mode, action = std::move(action)](Warp &warp, LaneMask lanes) {
    std::fesetround(mode);
    action(warp, lanes);
    std::fesetround(FE_TONEAREST);
  };
}

/// A float instruction with its type and common modifiers taken.
class FloatInstruction {
public:
  explicit FloatInstruction(Decoder &decoder, Pipe pipe = Pipe::Float, unsigned flops = 1)
      : type(decoder.takeType({"f32", "f64", "f32x2", "f16", "f16x2", "bf16", "bf16x2"})),
        mode{type.format, decoder.take("ftz"), decoder.take("sat")}, decoder(decoder) {
    decoder.instruction.pipe = type.format == &kDouble && pipe == Pipe::Float ? Pipe::Double : pipe;
    decoder.instruction.flopsPerLane = flops * type.count;
  }

  bool isWidened() const { return type.name != "f32" && type.name != "f64"; }

  void takeRounding() {
    rounding = decoder.takeRounding().value_or(rounding);
    if (isWidened() && rounding != Rounding::NearestEven)
      decoder.reject("this type rounds only to nearest");
  }

  template <size_t NumSources, typename Compute>
  Action apply(Compute compute) {
    return withRounding(rounding, applyToType(compute, std::make_index_sequence<NumSources>()));
  }

  Type type;
  FloatMode mode;

private:
  /// In `add.f32.f16` and its like, all sources but the last have 16 bits.
  template <typename Compute, size_t... I>
  Action applyToMixedTypes(Compute compute, const FloatFormat &narrow, std::index_sequence<I...>) {
    decoder.requireTarget(100);
    static constexpr size_t kLast = sizeof...(I) - 1;
    return lanewise(
        decoder, 32, {(I == kLast ? 32u : 16u)...}, [=, mode = mode](Each<I, uint32_t>... bits) {
          return mode.write(static_cast<float>(
              compute(static_cast<float>((I == kLast ? kSingle : narrow).decode(bits))...)));
        });
  }

  template <typename Compute, size_t... I>
  Action applyToType(Compute compute, std::index_sequence<I...> indices) {
    if (type.name == "f32")
      if (llvm::StringRef narrow = decoder.takeAny({"f16", "bf16"}); !narrow.empty())
        return applyToMixedTypes(compute, *Type::parse(narrow)->format, indices);
    unsigned sourceBits[] = {Each<I, unsigned>{type.bits}...};
    if (isWidened())
      return lanewise(decoder, type.bits, sourceBits,
                      [=, type = type, mode = mode](Each<I, uint64_t>... packed) {
                        auto one = [&](auto... bits) {
                          return mode.write(compute(mode.read(bits)...));
                        };
                        return mapElements(type, one, packed...);
                      });
    if (type.bits == 64)
      return lanewise(decoder, 64, sourceBits, [=, mode = mode](Each<I, uint64_t>... bits) {
        double result = compute(std::bit_cast<double>(mode.flush(bits))...);
        return mode.flush(std::bit_cast<uint64_t>(result));
      });
    return lanewise(decoder, 32, sourceBits, [=, mode = mode](Each<I, uint32_t>... bits) {
      auto flush = [&](uint32_t x) -> uint32_t { return mode.flushes ? kSingle.flush(x) : x; };
      float result = mode.clamp<float>(compute(std::bit_cast<float>(flush(bits))...));
      return std::isnan(result) ? kSingle.canonicalNan() : flush(std::bit_cast<uint32_t>(result));
    });
  }

  Decoder &decoder;
  Rounding rounding = Rounding::NearestEven;
};

template <typename Compute>
Action decodeBinary(Decoder &decoder) {
  FloatInstruction instruction(decoder);
  instruction.takeRounding();
  return instruction.apply<2>(Compute());
}

/// `a + b`, with its last bit set if it is inexact, so that rounding it again does no harm.
double addRoundingToOdd(double a, double b) {
  double sum = a + b, shareOfB = sum - a;
  double error = (a - (sum - shareOfB)) + (b - shareOfB);
  if (!std::isfinite(sum) || error == 0 || (std::bit_cast<uint64_t>(sum) & 1))
    return sum;
  return std::nextafter(sum, std::copysign(INFINITY, error));
}

Action decodeMultiplyAdd(Decoder &decoder) {
  FloatInstruction instruction(decoder, Pipe::Float, 2);
  instruction.takeRounding();
  if (!instruction.isWidened())
    return instruction.apply<3>([](auto a, auto b, auto c) { return std::fma(a, b, c); });
  instruction.mode.rectifies = decoder.take("relu");
  return instruction.apply<3>(
      [](double a, double b, double c) { return addRoundingToOdd(a * b, c); });
}

Action decodeDivide(Decoder &decoder) {
  FloatInstruction instruction(decoder, Pipe::Special);
  llvm::StringRef accuracy = decoder.takeAny({"approx", "full"});
  if (accuracy.empty())
    instruction.takeRounding();
  // div.approx multiplies by a reciprocal that it flushes to zero.
  return instruction.apply<2>([isApproximate = accuracy == "approx"](auto a, auto b) {
    return isApproximate && std::abs(b) > 0x1p126f ? a * (0 / std::copysign(1.0f, b)) : a / b;
  });
}

Action decodeRoundedFunction(Decoder &decoder) {
  FloatInstruction instruction(decoder, Pipe::Special);
  if (!decoder.take("approx"))
    instruction.takeRounding();
  return instruction.apply<1>(
      [isRoot = decoder.opcode == "sqrt"](auto a) { return isRoot ? std::sqrt(a) : 1 / a; });
}

Action decodeApproximation(Decoder &decoder) {
  static const llvm::StringMap<double (*)(double)> kFunctions = {
      {"rsqrt", [](double a) { return 1 / std::sqrt(a); }},
      {"sin", [](double a) { return std::sin(a); }},
      {"cos", [](double a) { return std::cos(a); }},
      {"lg2", [](double a) { return std::log2(a); }},
      {"ex2", [](double a) { return std::exp2(a); }},
      {"tanh", [](double a) { return std::tanh(a); }},
  };
  decoder.expect("approx");
  return FloatInstruction(decoder, Pipe::Special).apply<1>(kFunctions.at(decoder.opcode));
}

Action decodeAbsOrNeg(Decoder &decoder) {
  return FloatInstruction(decoder, Pipe::Float, 0)
      .apply<1>([isNeg = decoder.opcode == "neg"](auto a) { return isNeg ? -a : std::abs(a); });
}

Action decodeMinOrMax(Decoder &decoder) {
  bool isMax = decoder.opcode == "max", keepsNan = decoder.take("NaN");
  bool xorsSigns = decoder.take("xorsign");
  if (xorsSigns)
    decoder.expect("abs");
  auto choose = [=]<typename T>(T a, T b) -> T {
    if (keepsNan && std::isunordered(a, b))
      return NAN;
    if (!xorsSigns)
      return chooseExtreme(a, b, isMax);
    T magnitude = chooseExtreme(std::abs(a), std::abs(b), isMax);
    return std::signbit(a) != std::signbit(b) ? -magnitude : magnitude;
  };
  FloatInstruction instruction(decoder);
  if (decoder.numOperandsLeft() < 4)
    return instruction.apply<2>(choose);
  decoder.requireTarget(100);
  return instruction.apply<3>([=](auto a, auto b, auto c) { return choose(choose(a, b), c); });
}

Action decodeCopySign(Decoder &decoder) {
  Type type = decoder.takeType({"f32", "f64"});
  return lanewise(decoder, type.bits, {type.bits, type.bits},
                  [sign = type.format->signBit()](uint64_t from, uint64_t to) {
                    return (from & sign) | (to & ~sign);
                  });
}

} // namespace

void addFloatArithmetic(InstructionSet &set) {
  llvm::StringMap<DecodeFunction> &floats = set.onFloats;
  floats["add"] = decodeBinary<std::plus<>>;
  floats["sub"] = decodeBinary<std::minus<>>;
  floats["mul"] = decodeBinary<std::multiplies<>>;
  floats["fma"] = floats["mad"] = decodeMultiplyAdd;
  floats["div"] = decodeDivide;
  floats["rcp"] = floats["sqrt"] = decodeRoundedFunction;
  floats["abs"] = floats["neg"] = decodeAbsOrNeg;
  floats["min"] = floats["max"] = decodeMinOrMax;
  floats["copysign"] = decodeCopySign;
  for (const char *opcode : {"rsqrt", "sin", "cos", "lg2", "ex2", "tanh"})
    floats[opcode] = decodeApproximation;
}

} // namespace ridge::emulator
