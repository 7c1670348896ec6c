#include "lib/cpu/lowering/SoftHalf.h"

#include "mlir/IR/Matchers.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;

namespace ridge::cpu {

/// How many more bits of mantissa an f32 has, and how much larger its exponent's bias is.
static constexpr int kExtraBits = 13, kExtraBias = 112;
static constexpr int kHalfSign = 0x8000, kHalfInfinity = 0x7c00, kHalfNaN = 0x7e00;
static constexpr int kSingleInfinity = 0x7f800000;

Value extendHalfInSoftware(VectorBuilder &code, Value half) {
  Type single = code.getF32Type();
  Value bits = code.resize(code.bitcast(half, code.getI16Type()), 32, /*isSigned=*/false);
  Value size = code.bitAnd(bits, kHalfSign - 1), aligned = code.shiftLeft(size, kExtraBits);
  // Multiplying corrects the bias, and normalises a subnormal on the way.
  Value finite = code.mul(code.bitcast(aligned, single), std::ldexp(1.0, kExtraBias));
  Value wide = code.select(code.less(size, kHalfInfinity), code.bitcast(finite, code.getI32Type()),
                           code.bitOr(aligned, kSingleInfinity));
  return code.bitcast(code.bitOr(wide, code.shiftLeft(code.bitAnd(bits, kHalfSign), 16)), single);
}

Value roundToHalfInSoftware(VectorBuilder &code, Value single) {
  constexpr double kSmallestNormal = 0x1p-14;
  // The last place of this number is the smallest subnormal f16, so adding it does the rounding.
  constexpr float kAligner = 0.5;
  auto getBits = [&](Value value) { return code.bitcast(value, code.getI32Type()); };
  Value size = code.apply<math::AbsFOp>(single);
  Value subnormal = code.sub(getBits(code.add(size, kAligner)), std::bit_cast<int32_t>(kAligner));

  Value rebiased = code.sub(getBits(size), kExtraBias << 23);
  Value isOdd = code.bitAnd(code.shiftRight(rebiased, kExtraBits), 1);
  Value nudged = code.add(code.add(rebiased, (1 << (kExtraBits - 1)) - 1), isOdd);
  Value normal = code.min(code.shiftRight(nudged, kExtraBits), kHalfInfinity);

  Value bits = code.select(code.less(size, kSmallestNormal), subnormal, normal);
  bits = code.select(code.isNaN(single), kHalfNaN, bits);
  bits = code.bitOr(bits, code.bitAnd(code.shiftRight(getBits(single), 16), kHalfSign));
  return code.bitcast(code.resize(bits, 16), code.getF16Type());
}

static bool isWidenedBFloat(Value single) {
  auto bits = single.getDefiningOp<arith::BitcastOp>();
  auto shift = bits ? bits.getIn().getDefiningOp<arith::ShLIOp>() : nullptr;
  APInt amount;
  return shift && matchPattern(shift.getRhs(), m_ConstantInt(&amount)) && amount == 16;
}

Value roundToBFloatInSoftware(VectorBuilder &code, Value single) {
  constexpr int64_t kJustUnderHalf = 0x7fff, kQuietNaN = 0x7fc0;
  Value bits = code.bitcast(single, code.getI32Type());
  Value isOdd = code.bitAnd(code.shiftRight(bits, 16), 1);
  Value rounded = code.shiftRight(code.add(code.add(bits, kJustUnderHalf), isOdd), 16);
  // A NaN that comes of such operands has no low bits that could carry.
  Operation *op = single.getDefiningOp();
  if (isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op) &&
      llvm::all_of(op->getOperands(), isWidenedBFloat))
    return code.resize(rounded, 16);
  return code.resize(code.select(code.isNaN(single), kQuietNaN, rounded), 16);
}

} // namespace ridge::cpu
