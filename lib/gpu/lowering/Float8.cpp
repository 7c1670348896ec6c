#include "lib/gpu/lowering/Float8.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace ridge::gpu {

StringRef getFloat8Name(Type type) {
  return isa<Float8E5M2Type>(getElementTypeOrSelf(type)) ? "e5m2" : "e4m3";
}

bool computesWithFloat8(Operation *op) {
  return !isa<arith::BitcastOp, arith::SelectOp>(op) &&
         (isFloat8(op->getOperand(0).getType()) || isFloat8(op->getResult(0).getType()));
}

/// A lone element is doubled to fill a pair.
static Registers getWholePairs(KernelLowering &b, Value value) {
  Registers elements(b.get(value));
  if (elements.size() == 1)
    elements.push_back(b.getScalar(value));
  return elements;
}

Registers widenFloat8(KernelLowering &b, Value value) {
  std::string text = llvm::formatv("cvt.rn.f16x2.{0}x2 $0, $1;", getFloat8Name(value.getType()));
  Registers words;
  for (Value pair : b.unpack(b.pack(getWholePairs(b, value)), b.getI16Type()))
    words.append(b.ptx(text, "=r,h", b.getI32Type(), pair, /*hasEffects=*/false));
  Registers halves = b.unpack(words, b.getF16Type());
  halves.truncate(b.get(value).size());
  return halves;
}

/// What `value` was before it was clamped to the range of `float8`, as the instruction does anyway.
static Value skipClamp(Value value, FloatType float8) {
  double largest = APFloat::getLargest(float8.getFloatSemantics()).convertToDouble();
  auto isBound = [](Value bound, double expected) {
    APFloat found(0.0);
    return matchPattern(bound, m_ConstantFloat(&found)) && found.convertToDouble() == expected;
  };
  auto lower = value.getDefiningOp<arith::MaximumFOp>();
  auto upper = lower ? lower.getLhs().getDefiningOp<arith::MinimumFOp>() : nullptr;
  bool isClamp = upper && isBound(lower.getRhs(), -largest) && isBound(upper.getRhs(), largest);
  return isClamp ? upper.getLhs() : value;
}

static Registers narrowToFloat8(KernelLowering &b, Value value, FloatType float8) {
  value = skipClamp(value, float8);
  if (auto widen = value.getDefiningOp<arith::ExtFOp>())
    if (getElementTypeOrSelf(widen.getIn()).isF16())
      value = widen.getIn();

  std::string opcode = llvm::formatv("cvt.rn.satfinite.{0}x2", getFloat8Name(float8));
  auto convert = [&](const Twine &rest, StringRef constraints, ValueRange operands) {
    return b.ptx(opcode + rest, constraints, b.getI16Type(), operands, /*hasEffects=*/false);
  };
  Registers elements = getWholePairs(b, value), pairs;
  for (ArrayRef<Value> left = elements; !left.empty(); left = left.drop_front(2))
    pairs.append(left[0].getType().isF16()
                     ? convert(".f16x2 $0, $1;", "=h,r", b.pack(left.take_front(2)))
                     : convert(".f32 $0, $2, $1;", "=h,f,f",
                               {convertFloat(b, left[0], b.getF32Type()),
                                convertFloat(b, left[1], b.getF32Type())}));
  Registers bytes = b.unpack(b.pack(pairs), b.getI8Type());
  bytes.truncate(b.get(value).size());
  return bytes;
}

Registers convertFloat8(KernelLowering &b, Operation *op) {
  Type result = getElementTypeOrSelf(op->getResult(0));
  if (isa<arith::ExtFOp>(op))
    return llvm::map_to_vector(widenFloat8(b, op->getOperand(0)),
                               [&](Value half) { return convertFloat(b, half, result); });
  auto narrow = dyn_cast<arith::TruncFOp>(op);
  if (!narrow || narrow.getRoundingmode())
    return {};
  return narrowToFloat8(b, narrow.getIn(), cast<FloatType>(result));
}

} // namespace ridge::gpu
