#include "lib/cpu/lowering/InlineMath.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <numbers>

using namespace mlir;

namespace ridge::cpu {

static constexpr double kInfinity = std::numeric_limits<double>::infinity();
static constexpr int kMantissaBits = 23, kExponentBias = 127;
/// ln 2 in two parts; the first is short, so that its product with an exponent is exact.
static constexpr double kLn2High = 0x1.62e4p-1, kLn2Low = std::numbers::ln2 - kLn2High;
/// Two to these powers rounds to zero and to infinity.
static constexpr double kUnderflowExponent = -150.5, kOverflowExponent = 128.5;
/// Two to any power up to this, of either sign, is a normal number, and so is half of it.
static constexpr double kMaxNormalExponent = 125;
/// Adding this pushes a number's fraction out, and leaves the nearest integer in the low bits.
static constexpr double kShifter = 0x1.8p23, kDoubleShifter = 0x1.8p52;
static constexpr int kDoubleMantissaBits = 52, kDoubleExponentBias = 1023;
static constexpr int32_t kSqrtHalf = std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);

// Coefficients start with the constant term.
/// e^r for |r| <= ln(2) / 2.
static constexpr double kExp[] = {1,           0.999999344,  0.499991059,
                                  0.166684359, 0.0419021398, 0.00824799575};
/// 2^r for |r| <= 1/2.
static constexpr double kExp2[] = {
    1, 0.693146765, 0.240222245, 0.0555097274, 0.00967232976, 0.00132017746};
/// (log(1 + f) - f) / f^2 for 1 + f from sqrt(1/2) to sqrt(2).
static constexpr double kLog[] = {-0.499999881, 0.333333254,  -0.250015825,
                                  0.200019762,  -0.166090772, 0.141817793,
                                  -0.132429764, 0.129046902,  -0.0762210861};
/// (tanh(x) / x - 1) / x^2 in x^2, for |x| <= kSmallTanh.
static constexpr double kTanh[] = {-0.333332837, 0.133314908, -0.0537434965, 0.0206505861,
                                   -0.0057170447};
static constexpr double kSmallTanh = 0.625, kSaturatedTanh = 10;
/// erf(x) / x - 1 in x^2, for |x| <= 1.
static constexpr double kErf[] = {0.128379166,   -0.37612626,     0.112836003,   -0.0268544443,
                                  0.00518953567, -0.000802084222, 7.88912294e-05};
/// log2(1 - erf(x)) for x from 1 to kSaturatedErf, where erf rounds to 1.
static constexpr double kLog2Erfc[] = {0.000271280122, -1.62963712,    -0.913543224,
                                       -0.156414911,   0.0363678038,   -0.00606589252,
                                       0.000636712241, -3.12873854e-05};
static constexpr double kSaturatedErf = 4;
/// erf(i * kErfStep + t) in t, for the i that is nearest. The first leaves out a term t.
static constexpr double kErfStep = 17.0 / 64;
static constexpr std::array<double, 6> kErfPieces[InlineMath::kWideLanes] = {
    {0, 0.128379166, 3.03574126e-07, -0.376142979, 0.000306486356, 0.110874794},
    {0.292823255, 1.05150855, -0.279304504, -0.301099151, 0.132200167, 0.0784821063},
    {0.547528446, 0.850914001, -0.452041477, -0.123560525, 0.182302892, -0.000751609856},
    {0.740236998, 0.597962379, -0.476501435, 0.0538057312, 0.137014434, -0.0589201823},
    {0.867058277, 0.364902914, -0.387712508, 0.152986988, 0.0482996255, -0.0657818764},
    {0.939653337, 0.193373084, -0.256822973, 0.162942261, -0.0222108811, -0.0370486416},
    {0.975797713, 0.088987723, -0.141824573, 0.121027358, -0.0488582663, -0.00515551679},
    {0.99145031, 0.0355614461, -0.0661275759, 0.0701110885, -0.0428035483, 0.01090822},
    {0.997345984, 0.0123408195, -0.0262270197, 0.0330379046, -0.0262685232, 0.0124384332},
    {0.999277413, 0.00371898105, -0.00889510568, 0.012929772, -0.0123490272, 0.00807427708},
    {0.999827683, 0.000973238435, -0.00258169882, 0.00425330549, -0.00498318672, 0.00383123849},
    {0.999964058, 0.000221171984, -0.000645231688, 0.00118495885, -0.00157953158, 0.00143099634},
    {0.999993443, 4.36472183e-05, -0.000137637864, 0.000281032757, -0.000475409615, 0.000434391579},
    {0.999998987, 7.47995273e-06, -3.24111315e-05, 5.69473341e-05, 0.000206324461, 0.000109127584},
    {0.999999881, 1.11315899e-06, -9.91811794e-06, 9.88615193e-06, 0.000244111099, 2.29403522e-05},
    {1, 1.43857292e-07, -4.53997018e-06, 1.4733746e-06, 0.000176718531, 4.06557092e-06}};
/// (sin(r) / r - 1) / r^2 and cos(r), in r^2, for |r| <= pi / 4.
static constexpr double kSin[] = {-0.166666538, 0.00833213143, -0.000195108718};
static constexpr double kCos[] = {1, -0.5, 0.0416666195, -0.00138866785, 2.43822924e-05};

Value InlineMath::evaluate(ArrayRef<double> coefficients, Value x) {
  Value sum = code.constant(getElementTypeOrSelf(x), coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = code.mulAdd(sum, x, coefficient);
  return sum;
}

InlineMath::Rounded InlineMath::roundProduct(Value x, double factor) {
  Value shifted = factor == 1 ? code.add(x, kShifter) : code.mulAdd(x, factor, kShifter);
  return {code.sub(shifted, kShifter), code.bitcast(shifted, code.getI32Type())};
}

bool InlineMath::fillsWideRegisters(Value x) const {
  return machine.hasAvx512() && getLanes(x) >= kWideLanes;
}

Value InlineMath::getPowerOfTwo(Value biased) {
  return code.bitcast(code.shiftLeft(biased, kMantissaBits), code.getF32Type());
}

InlineMath::Power InlineMath::splitExp(Value x) {
  Rounded n = roundProduct(x, std::numbers::log2e);
  Value rest = code.mulAdd(n.asFloat, -kLn2Low, code.mulAdd(n.asFloat, -kLn2High, x));
  return {evaluate(kExp, rest), n};
}

InlineMath::Power InlineMath::splitExp2(Value x) {
  Rounded n = roundProduct(x, 1);
  return {evaluate(kExp2, code.sub(x, n.asFloat)), n};
}

/// Multiplies by the power of two by adding to the exponent field, which is right if the result is
/// a normal number. That leaves the multipliers to the polynomial.
Value InlineMath::scaleInNormalRange(const Power &power) {
  Value bits = code.bitcast(power.mantissa, code.getI32Type());
  return code.bitcast(code.add(bits, code.shiftLeft(power.exponent.lowBits, kMantissaBits)),
                      code.getF32Type());
}

/// Scales with `vscalefps`. Lanes whose result is zero, such as the -inf of a masked softmax, are
/// masked off, since an underflow takes some processors a hundred cycles.
Value InlineMath::scaleByInstruction(const Power &power, Value isZero) {
  return code.inPieces({power.mantissa, power.exponent.asFloat, code.bitNot(isZero)}, kWideLanes,
                       [&](const Values &v) {
                         Value zero = code.splat(code.constant(code.getF32Type(), 0), kWideLanes);
                         Value currentRounding = code.constant(code.getI32Type(), 4);
                         return code.callIntrinsic(
                             "llvm.x86.avx512.mask.scalef.ps.512", zero.getType(),
                             {v[0], v[1], zero, code.maskBits(v[2]), currentRounding});
                       });
}

/// Whether all lanes lie within `limit` of zero, as an i1. As an integer, a NaN is larger than all.
Value InlineMath::isWithin(Value x, double limit) {
  Value size = code.bitcast(code.apply<math::AbsFOp>(x), code.getI32Type());
  for (int64_t half = getLanes(size) / 2; half >= machine.lanes(sizeof(float)); half /= 2)
    size = code.max(code.slice(size, 0, half), code.slice(size, half, half));
  return code.allLanes(code.less(size, std::bit_cast<int32_t>(static_cast<float>(limit))));
}

/// Handling overflow and underflow takes as many instructions as all the rest, so it is a branch
/// that only vectors with such a lane take.
Value InlineMath::scale(const Power &power, Value isInNormalRange) {
  auto scaleInTwoSteps = [&] {
    // Unlike the exponent as a float, these bits take no further register.
    Value shifted = code.bitcast(power.exponent.lowBits, code.getF32Type());
    Value isZero = code.less(shifted, kShifter + std::ceil(kUnderflowExponent));
    Value isInfinite = code.less(kShifter + std::floor(kOverflowExponent), shifted);
    // A single power of two cannot produce subnormals or infinity, so multiply by two, each with
    // half of the exponent.
    Value both = code.add(power.exponent.lowBits, 2 * kExponentBias),
          half = code.shiftRight(both, 1);
    Value partial = code.mul(power.mantissa, code.select(isZero, 0, getPowerOfTwo(half)));
    Value result = code.select(isZero, 0, code.mul(partial, getPowerOfTwo(code.sub(both, half))));
    return code.select(isInfinite, kInfinity, result);
  };
  return code.choose(isInNormalRange, [&] { return scaleInNormalRange(power); }, scaleInTwoSteps);
}

Value InlineMath::exp(Value x) {
  if (!fillsWideRegisters(x)) {
    Value isInNormalRange = isWithin(x, kMaxNormalExponent * std::numbers::ln2);
    return scale(splitExp(x), isInNormalRange);
  }
  Power power = splitExp(code.min(x, kOverflowExponent * std::numbers::ln2));
  return scaleByInstruction(power, code.less(x, kUnderflowExponent * std::numbers::ln2));
}

Value InlineMath::exp2(Value x) {
  if (!fillsWideRegisters(x)) {
    Value isInNormalRange = isWithin(x, kMaxNormalExponent);
    return scale(splitExp2(x), isInNormalRange);
  }
  Power power = splitExp2(code.min(x, kOverflowExponent));
  return scaleByInstruction(power, code.less(x, kUnderflowExponent));
}

InlineMath::Logarithm InlineMath::decompose(Value x) {
  Value isSubnormal = code.less(x, std::numeric_limits<float>::min());
  Value normal = code.select(isSubnormal, code.mul(x, 1 << kMantissaBits), x);
  Value bits = code.bitcast(normal, code.getI32Type());
  Value exponent = code.apply<arith::ShRSIOp>(code.sub(bits, kSqrtHalf), kMantissaBits);
  Value mantissa = code.sub(bits, code.shiftLeft(exponent, kMantissaBits));
  exponent = code.select(isSubnormal, code.sub(exponent, kMantissaBits), exponent);

  Value f = code.sub(code.bitcast(mantissa, code.getF32Type()), 1);
  return {code.cast<arith::SIToFPOp>(exponent, code.getF32Type()),
          code.mulAdd(code.mul(f, f), evaluate(kLog, f), f)};
}

Value InlineMath::withLogarithmLimits(Value x, Value result) {
  result = code.select(code.less(x, kInfinity), result, x);
  result = code.select(code.less(x, 0), std::numeric_limits<double>::quiet_NaN(), result);
  return code.select(code.equal(x, 0), -kInfinity, result);
}

Value InlineMath::log(Value x) {
  auto [exponent, rest] = decompose(x);
  return withLogarithmLimits(x,
                             code.mulAdd(exponent, kLn2High, code.mulAdd(exponent, kLn2Low, rest)));
}

Value InlineMath::log2(Value x) {
  auto [exponent, rest] = decompose(x);
  return withLogarithmLimits(x, code.mulAdd(rest, std::numbers::log2e, exponent));
}

/// The Taylor series of e^x.
Value InlineMath::sumExpSeries(Value x, int degree) {
  SmallVector<double> coefficients{1};
  for (int power = 1; power <= degree; ++power)
    coefficients.push_back(coefficients.back() / power);
  return evaluate(coefficients, x);
}

Value InlineMath::expOfDouble(Value x) {
  constexpr double kHigh = 0x1.62e42feep-1, kLow = 0x1.a39ef35793c76p-33;
  constexpr double kUnderflow = -745.2, kOverflow = 710;
  Value limited = code.min(code.max(x, kUnderflow), kOverflow);
  Value shifted = code.mulAdd(limited, std::numbers::log2e, kDoubleShifter);
  Value n = code.sub(shifted, kDoubleShifter);
  Value mantissa = sumExpSeries(code.mulAdd(n, -kLow, code.mulAdd(n, -kHigh, limited)), 13);
  // As in `scale`: no underflow for lanes that are zero anyway, and half of the exponent at a time.
  mantissa = code.select(code.less(x, kUnderflow), 0.0, mantissa);
  Value both = code.add(code.bitcast(shifted, code.getI64Type()), 2 * kDoubleExponentBias);
  Value half = code.shiftRight(both, 1);
  auto getPower = [&](Value biased) {
    return code.bitcast(code.shiftLeft(biased, kDoubleMantissaBits), code.getF64Type());
  };
  return code.mul(code.mul(mantissa, getPower(half)), getPower(code.sub(both, half)));
}

/// The exponent `y * log2(x)` needs more digits than f32 has, so this works in f64.
Value InlineMath::pow(Value x, Value y, function_ref<Value()> otherwise) {
  // log2(m) / s in s^2, for s = (m - 1) / (m + 1).
  constexpr double kScale = 2 * std::numbers::log2e;
  constexpr double kSeries[] = {kScale,     kScale / 3, kScale / 5,
                                kScale / 7, kScale / 9, kScale / 11};
  Type single = code.getF32Type(), wide = code.getF64Type();
  Value bits = code.bitcast(x, code.getI32Type());
  Value exponent = code.apply<arith::ShRSIOp>(code.sub(bits, kSqrtHalf), kMantissaBits);
  Value mantissa = code.cast<arith::ExtFOp>(
      code.bitcast(code.sub(bits, code.shiftLeft(exponent, kMantissaBits)), single), wide);
  Value s = code.div(code.sub(mantissa, 1), code.add(mantissa, 1));
  Value logarithm =
      code.mulAdd(s, evaluate(kSeries, code.mul(s, s)), code.cast<arith::SIToFPOp>(exponent, wide));
  Value power = code.mul(logarithm, code.cast<arith::ExtFOp>(y, wide));
  Value isUsual =
      code.bitAnd(code.atMost(std::numeric_limits<float>::min(), x), code.less(x, kInfinity));
  isUsual = code.bitAnd(isUsual, code.less(code.apply<math::AbsFOp>(power), kMaxNormalExponent));
  auto raise = [&] {
    Value shifted = code.add(power, kDoubleShifter);
    Value rest = code.mul(code.sub(power, code.sub(shifted, kDoubleShifter)), std::numbers::ln2);
    Value scaled =
        code.add(code.bitcast(sumExpSeries(rest, 8), code.getI64Type()),
                 code.shiftLeft(code.bitcast(shifted, code.getI64Type()), kDoubleMantissaBits));
    return code.cast<arith::TruncFOp>(code.bitcast(scaled, wide), single);
  };
  return code.choose(code.allLanes(isUsual), raise, otherwise);
}

// In `tanh` and `erf`, only the formula for small arguments propagates a NaN, so each select must
// pick it for one.
Value InlineMath::tanh(Value x) {
  Value size = code.apply<math::AbsFOp>(x), square = code.mul(x, x);
  Value small = code.mulAdd(code.mul(square, size), evaluate(kTanh, square), size);
  Value limited = code.min(size, kSaturatedTanh);
  Value growth = scaleInNormalRange(splitExp(code.add(limited, limited)));
  Value large = code.sub(1, code.div(2, code.add(growth, 1)));
  return code.apply<math::CopySignOp>(code.select(code.atMost(kSmallTanh, size), large, small), x);
}

/// A register holds one coefficient of all the pieces, so a shuffle looks it up.
Value InlineMath::erfByPieces(Value size) {
  Rounded piece = roundProduct(size, 1 / kErfStep);
  auto lookUp = [&](size_t power) {
    auto column = llvm::map_to_vector(
        kErfPieces, [&](const auto &each) { return static_cast<float>(each[power]); });
    return code.callIntrinsic("llvm.x86.avx512.permvar.sf.512", size.getType(),
                              {code.constant(code.getF32VectorAttr(column)), piece.lowBits});
  };
  Value rest = code.mulAdd(piece.asFloat, -kErfStep, size), sum = lookUp(kErfPieces[0].size() - 1);
  for (size_t power = kErfPieces[0].size() - 2; power > 0; --power)
    sum = code.mulAdd(sum, rest, lookUp(power));
  return code.mulAdd(sum, rest, code.select(code.equal(piece.asFloat, 0.0), size, lookUp(0)));
}

Value InlineMath::erf(Value x) {
  Value size = code.min(code.apply<math::AbsFOp>(x), kSaturatedErf);
  if (fillsWideRegisters(x))
    return code.apply<math::CopySignOp>(
        code.inPieces(size, kWideLanes, [&](const Values &piece) { return erfByPieces(piece[0]); }),
        x);
  Value small = code.mulAdd(evaluate(kErf, code.mul(size, size)), size, size);
  Value large = code.sub(1, scaleInNormalRange(splitExp2(evaluate(kLog2Erfc, size))));
  return code.apply<math::CopySignOp>(code.select(code.atMost(1, size), large, small), x);
}

Value InlineMath::sinAfterQuarterTurns(Value x, int turns) {
  // Subtracting the quarter turns in f64 keeps the digits that cancel.
  Rounded n = roundProduct(x, 2 / std::numbers::pi);
  auto toDouble = [&](Value value) { return code.cast<arith::ExtFOp>(value, code.getF64Type()); };
  Value rest = code.cast<arith::TruncFOp>(
      code.mulAdd(toDouble(n.asFloat), -std::numbers::pi / 2, toDouble(x)), code.getF32Type());
  Value square = code.mul(rest, rest);
  Value sine = code.mulAdd(code.mul(square, rest), evaluate(kSin, square), rest);
  sine = code.apply<math::CopySignOp>(sine, rest);

  Value quadrant = code.add(n.lowBits, turns);
  Value value = code.select(code.equal(code.bitAnd(quadrant, 1), 0), sine, evaluate(kCos, square));
  return code.select(code.equal(code.bitAnd(quadrant, 2), 0), value,
                     code.apply<arith::NegFOp>(value));
}

} // namespace ridge::cpu
