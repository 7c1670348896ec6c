#include "lib/cpu/lowering/UniformDivision.h"

#include "lib/cpu/lowering/Elementwise.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::cpu {

Value divideByMultiplying(VectorBuilder &code, Value dividend, Value divisor) {
  if (getConstantIntValue(divisor))
    return code.apply<arith::DivUIOp>(dividend, divisor);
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
  auto divideWide = [&](Value wide) -> Value {
    return LLVM::LShrOp::create(
        code,
        code.mul(wide, code.resize(code.splat(factor, getLanes(wide)), 64, /*isSigned=*/false)),
        code.splat(shift, getLanes(wide)));
  };
  Value narrow = code.resize(dividend, 32), quotient;
  if (int64_t lanes = getLanes(dividend); lanes == 1) {
    quotient = divideWide(code.resize(narrow, 64, /*isSigned=*/false));
  } else {
    // Even and odd lanes are widened where they lie, which takes no shuffle.
    Value pairs = LLVM::BitcastOp::create(code, withLanes(code.getI64Type(), lanes / 2), narrow);
    auto divideHalf = [&](Value half) { return divideWide(code.bitAnd(half, UINT32_MAX)); };
    Value odd = code.shiftLeft(divideHalf(code.shiftRight(pairs, 32)), 32);
    quotient = LLVM::BitcastOp::create(code, narrow.getType(), code.bitOr(divideHalf(pairs), odd));
  }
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
