#pragma once

#include "lib/cpu/Machine.h"
#include "lib/cpu/lowering/VectorBuilder.h"

namespace ridge::cpu {

/// Functions of f32, unless they say otherwise, on scalars or vectors, without calls. Infinities,
/// NaN and subnormals are handled as in C. The bounds are in units in the last place, over the
/// whole domain.
///
/// The polynomials are minimax fits, of the relative error or of that in ulp, on the ranges named
/// beside them.
class InlineMath {
public:
  InlineMath(VectorBuilder &code, const Machine &machine) : code(code), machine(machine) {}

  /// Within 2 ulp.
  mlir::Value exp(mlir::Value x);
  mlir::Value exp2(mlir::Value x);
  mlir::Value log(mlir::Value x);
  mlir::Value log2(mlir::Value x);
  mlir::Value tanh(mlir::Value x);
  mlir::Value erf(mlir::Value x);

  /// Within 2 ulp, or 1e-10 near a zero, for |x| up to `kMaxAngle`; beyond that they are wrong.
  mlir::Value sin(mlir::Value x) { return sinAfterQuarterTurns(x, 0); }
  mlir::Value cos(mlir::Value x) { return sinAfterQuarterTurns(x, 1); }
  /// For f64, within 1 ulp where there are fused multiply-adds.
  mlir::Value expOfDouble(mlir::Value x);
  /// Within 1 ulp, and exact if the power is. It is for a positive normal `x` and a normal result;
  /// if any lane has others, `otherwise` gives all.
  mlir::Value pow(mlir::Value x, mlir::Value y, llvm::function_ref<mlir::Value()> otherwise);

  static constexpr double kMaxAngle = 1 << 17;

  /// The f32 lanes of a register of AVX-512.
  static constexpr int64_t kWideLanes = 16;

private:
  /// An integer as a float, and an i32 whose low bits hold it.
  struct Rounded {
    mlir::Value asFloat, lowBits;
  };
  /// `mantissa * 2^exponent`.
  struct Power {
    mlir::Value mantissa;
    Rounded exponent;
  };
  /// `x = 2^exponent * e^logOfMantissa`.
  struct Logarithm {
    mlir::Value exponent, logOfMantissa;
  };

  mlir::Value evaluate(llvm::ArrayRef<double> coefficients, mlir::Value x);
  mlir::Value sumExpSeries(mlir::Value x, int degree);
  Rounded roundProduct(mlir::Value x, double factor);
  Power splitExp(mlir::Value x);
  Power splitExp2(mlir::Value x);
  mlir::Value erfByPieces(mlir::Value size);
  bool fillsWideRegisters(mlir::Value x) const;
  mlir::Value getPowerOfTwo(mlir::Value biased);
  mlir::Value isWithin(mlir::Value x, double limit);
  mlir::Value scale(const Power &power, mlir::Value isInNormalRange);
  mlir::Value scaleInNormalRange(const Power &power);
  mlir::Value scaleByInstruction(const Power &power, mlir::Value isZero);
  Logarithm decompose(mlir::Value x);
  mlir::Value withLogarithmLimits(mlir::Value x, mlir::Value result);
  mlir::Value sinAfterQuarterTurns(mlir::Value x, int turns);

  VectorBuilder &code;
  const Machine &machine;
};

} // namespace ridge::cpu
