#include "lib/cpu/InlineMath.h"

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

// Coefficients start with the constant term.
/// e^r for |r| <= ln(2) / 2.
static constexpr double kExp[] = {
    1, 1, 0.49999994, 0.166664317, 0.0416680016, 0.0083741555, 0.00138436537};
/// 2^r for |r| <= 1/2.
static constexpr double kExp2[] = {
    1, 0.693147182, 0.240226477, 0.0555033237, 0.00961843692, 0.0013398875, 0.00015353362};
/// (log(1 + f) - f) / f^2 for 1 + f from sqrt(1/2) to sqrt(2).
static constexpr double kLog[] = {-0.499999881, 0.333333254,  -0.250015825,
                                  0.200019762,  -0.166090772, 0.141817793,
                                  -0.132429764, 0.129046902,  -0.0762210861};
/// (tanh(x) / x - 1) / x^2 in x^2, for |x| <= kSmallTanh.
static constexpr double kTanh[] = {-0.333332837, 0.133314908, -0.0537434965, 0.0206505861,
                                   -0.0057170447};
static constexpr double kSmallTanh = 0.625;
/// erf(x) / x - 1 in x^2, for |x| <= 1.
static constexpr double kErf[] = {0.128379166,   -0.37612626,     0.112836003,   -0.0268544443,
                                  0.00518953567, -0.000802084222, 7.88912294e-05};
/// log2(1 - erf(x)) for x from 1 to kSaturatedErf, where erf rounds to 1.
static constexpr double kLog2Erfc[] = {0.000271280122, -1.62963712,    -0.913543224,
                                       -0.156414911,   0.0363678038,   -0.00606589252,
                                       0.000636712241, -3.12873854e-05};
static constexpr double kSaturatedErf = 4;
/// (sin(r) / r - 1) / r^2 and cos(r), in r^2, for |r| <= pi / 4.
static constexpr double kSin[] = {-0.166666538, 0.00833213143, -0.000195108718};
static constexpr double kCos[] = {1, -0.5, 0.0416666195, -0.00138866785, 2.43822924e-05};

Value InlineMath::evaluate(ArrayRef<double> coefficients, Value x) {
  Value sum = code.constant(code.getF32Type(), coefficients.back());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = code.mulAdd(sum, x, coefficient);
  return sum;
}

/// Adding a large number pushes the fraction out, and leaves the integer in the low bits.
InlineMath::Rounded InlineMath::roundProduct(Value x, double factor) {
  constexpr float kShifter = 0x1.8p23;
  Value shifted = factor == 1 ? code.add(x, kShifter) : code.mulAdd(x, factor, kShifter);
  return {code.sub(shifted, kShifter),
          code.sub(code.bitcast(shifted, code.getI32Type()), std::bit_cast<int32_t>(kShifter))};
}

/// `x * 2^exponent`, or zero where `isZero`. Those lanes never underflow, which on some processors
/// would take a hundred cycles for each masked-out -inf.
Value InlineMath::scale(Value x, const Rounded &exponent, Value isZero) {
  if (machine.hasAvx512() && getLanes(x) >= kWideLanes) {
    return code.inPieces(
        {x, exponent.asFloat, code.bitNot(isZero)}, kWideLanes, [&](const Values &v) {
          Value zero = code.splat(code.constant(code.getF32Type(), 0), kWideLanes);
          Value currentRounding = code.constant(code.getI32Type(), 4);
          return code.callIntrinsic("llvm.x86.avx512.mask.scalef.ps.512", zero.getType(),
                                    {v[0], v[1], zero, code.maskBits(v[2]), currentRounding});
        });
  }
  // One factor could reach neither the subnormals nor infinity.
  Value half = code.apply<arith::ShRSIOp>(exponent.asInteger, 1);
  auto powerOfTwo = [&](Value n) {
    return code.bitcast(code.shiftLeft(code.add(n, kExponentBias), kMantissaBits),
                        code.getF32Type());
  };
  Value partial = code.mul(x, code.select(isZero, 0, powerOfTwo(half)));
  return code.select(isZero, 0, code.mul(partial, powerOfTwo(code.sub(exponent.asInteger, half))));
}

Value InlineMath::exp(Value x) {
  Value clamped = code.min(x, kOverflowExponent * std::numbers::ln2);
  Rounded n = roundProduct(clamped, std::numbers::log2e);
  Value rest = code.mulAdd(n.asFloat, -kLn2Low, code.mulAdd(n.asFloat, -kLn2High, clamped));
  return scale(evaluate(kExp, rest), n, code.less(x, kUnderflowExponent * std::numbers::ln2));
}

Value InlineMath::exp2(Value x) {
  Value clamped = code.min(x, kOverflowExponent);
  Rounded n = roundProduct(clamped, 1);
  return scale(evaluate(kExp2, code.sub(clamped, n.asFloat)), n, code.less(x, kUnderflowExponent));
}

InlineMath::Logarithm InlineMath::decompose(Value x) {
  constexpr int32_t kSqrtHalf = std::bit_cast<int32_t>(std::numbers::sqrt2_v<float> / 2);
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

Value InlineMath::tanh(Value x) {
  Value size = code.apply<math::AbsFOp>(x), square = code.mul(x, x);
  Value small = code.mulAdd(code.mul(square, size), evaluate(kTanh, square), size);
  Value large = code.sub(1, code.div(2, code.add(exp(code.add(size, size)), 1)));
  return code.apply<math::CopySignOp>(code.select(code.less(size, kSmallTanh), small, large), x);
}

Value InlineMath::erf(Value x) {
  Value size = code.min(code.apply<math::AbsFOp>(x), kSaturatedErf);
  Value small = code.mulAdd(evaluate(kErf, code.mul(size, size)), size, size);
  Value large = code.sub(1, exp2(evaluate(kLog2Erfc, size)));
  return code.apply<math::CopySignOp>(code.select(code.less(size, 1), small, large), x);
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

  Value quadrant = code.add(n.asInteger, turns);
  Value value = code.select(code.equal(code.bitAnd(quadrant, 1), 0), sine, evaluate(kCos, square));
  return code.select(code.equal(code.bitAnd(quadrant, 2), 0), value,
                     code.apply<arith::NegFOp>(value));
}

} // namespace ridge::cpu
