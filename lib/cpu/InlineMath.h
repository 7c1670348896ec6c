#pragma once

#include "lib/cpu/Code.h"
#include "lib/cpu/Machine.h"

namespace ridge::cpu {

/// f32 functions on scalars or vectors, as straight-line code. Infinities, NaN and subnormals are
/// handled as in C. The bounds are in units in the last place, over the whole domain.
///
/// The polynomials are minimax fits of the relative error on the ranges named beside them.
class InlineMath {
public:
  InlineMath(Code &code, const Machine &machine) : code(code), machine(machine) {}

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
  static constexpr double kMaxAngle = 1 << 17;

  /// The f32 lanes of a register of AVX-512.
  static constexpr int64_t kWideLanes = 16;

private:
  /// A number and the integer nearest to it, as a float and as an i32.
  struct Rounded {
    mlir::Value asFloat, asInteger;
  };
  /// `x = 2^exponent * e^logOfMantissa`.
  struct Logarithm {
    mlir::Value exponent, logOfMantissa;
  };

  mlir::Value evaluate(llvm::ArrayRef<double> coefficients, mlir::Value x);
  Rounded roundProduct(mlir::Value x, double factor);
  mlir::Value scale(mlir::Value x, const Rounded &exponent, mlir::Value isZero);
  Logarithm decompose(mlir::Value x);
  mlir::Value withLogarithmLimits(mlir::Value x, mlir::Value result);
  mlir::Value sinAfterQuarterTurns(mlir::Value x, int turns);

  Code &code;
  const Machine &machine;
};

} // namespace ridge::cpu
