#include "lib/cpu/lowering/UniformDivision.h"

#include "lib/cpu/lowering/Elementwise.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

Value divideByMultiplying(VectorBuilder &code, Value dividend, Value divisor) {
  Value factor, shift;
  {
    // Beside the divisor, so that it is outside the loops that the divisor is outside of.
    OpBuilder::InsertionGuard guard(code);
    code.setInsertionPointAfterValue(divisor);
    Value given = code.resize(code.resize(divisor, 32), 64);
    Value size = code.max(code.max(given, code.sub(0, given)), 1);
    // With l = ceil(log2(size)), the factor is 2^(31 + l) / size, rounded up. It has 32 bits.
    Value zeros =
        LLVM::CountLeadingZerosOp::create(code, code.sub(size, 1), /*is_zero_poison=*/false);
    shift = code.sub(31 + 64, zeros);
    // Floats divide faster, and leave it at most one short.
    Value power = code.bitcast(code.shiftLeft(code.add(shift, 1023), 52), code.getF64Type());
    factor = code.div(power, code.cast<arith::SIToFPOp>(size, code.getF64Type()));
    factor = LLVM::FPToSIOp::create(code, code.getI64Type(), factor);
    Value isShort = code.less(code.mul(factor, size), code.shiftLeft(1, shift));
    factor = code.add(factor, code.resize(isShort, 64, /*isSigned=*/false));
    factor = code.resize(code.select(code.equal(given, 0), 0, factor), 32);
  }
  int64_t lanes = getLanes(dividend);
  auto widen = [&](Value value) {
    return code.resize(code.splat(code.resize(value, 32), lanes), 64, /*isSigned=*/false);
  };
  Value quotient = LLVM::LShrOp::create(code, code.mul(widen(dividend), widen(factor)),
                                        code.splat(shift, lanes));
  return code.resize(quotient, getElementTypeOrSelf(dividend).getIntOrFloatBitWidth());
}

Value emitUniformDivision(VectorBuilder &code, Operation *op, ValueRange operands) {
  if (!isa<arith::DivSIOp, arith::RemSIOp>(op))
    return {};
  Value a = operands[0], b = operands[1];
  unsigned bits = getElementTypeOrSelf(a).getIntOrFloatBitWidth();
  if (bits < 32 || getLanes(a) == 1 || getLanes(b) > 1 || getConstantIntValue(b))
    return {};
  auto divideNarrow = [&] {
    Value dividend = code.resize(a, 32), size = code.max(dividend, code.sub(0, dividend));
    Value sign = code.apply<arith::ShRSIOp>(code.bitXor(dividend, code.resize(b, 32)), 31);
    Value quotient = code.sub(code.bitXor(divideByMultiplying(code, size, b), sign), sign);
    if (isa<arith::RemSIOp>(op))
      quotient = code.select(code.equal(b, 0), 0,
                             code.sub(dividend, code.mul(quotient, code.resize(b, 32))));
    return code.resize(quotient, bits);
  };
  if (bits == 32)
    return divideNarrow();
  Value areSmall = code.allLanes(code.equal(code.shiftRight(code.bitOr(a, b), 31), 0));
  return code.choose(areSmall, divideNarrow,
                     [&] { return emitElementwise(code, op, operands)[0]; });
}

} // namespace ridge::cpu
