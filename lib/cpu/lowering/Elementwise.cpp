#include "lib/cpu/lowering/Elementwise.h"

#include "dialect/ridge/Ops.h"
#include "lib/transforms/ModuleOptions.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::cpu {

static bool isHalf(Type type) { return isa<Float16Type, BFloat16Type>(type); }

Type getLoweredElement(Type type) {
  Type element = getElementTypeOrSelf(type);
  if (isa<PointerType, IndexType>(element))
    return IntegerType::get(type.getContext(), 64);
  return isHalf(element) ? IntegerType::get(type.getContext(), 16) : element;
}

Value widen(VectorBuilder &code, Value value, Type from, Type to) {
  if (from == to)
    return value;
  if (isa<IntegerType>(from))
    return code.resize(value, to.getIntOrFloatBitWidth());
  if (from.isBF16())
    value = code.bitcast(code.shiftLeft(code.resize(value, 32, /*isSigned=*/false), 16),
                         code.getF32Type());
  else if (from.isF16())
    value = code.cast<arith::ExtFOp>(code.bitcast(value, from), code.getF32Type());
  return code.cast<arith::ExtFOp>(value, to);
}

/// Rounds an f64 to the neighbouring f32 with an odd mantissa, unless it is exact. Rounding that
/// again to a narrower type gives what rounding once would.
static Value roundToOdd(VectorBuilder &code, Value wide) {
  Value nearest = code.cast<arith::TruncFOp>(wide, code.getF32Type());
  Value back = code.cast<arith::ExtFOp>(nearest, code.getF64Type());
  Value bits = code.bitcast(nearest, code.getI32Type());
  Value wentOutwards = code.less(code.apply<math::AbsFOp>(wide), code.apply<math::AbsFOp>(back));
  Value odd = code.bitOr(code.select(wentOutwards, code.sub(bits, 1), bits), 1);
  return code.bitcast(code.select(code.equal(wide, back), bits, odd), code.getF32Type());
}

Value narrow(VectorBuilder &code, Value value, Type to) {
  if (!isHalf(to))
    return code.cast<arith::TruncFOp>(value, to);
  if (getElementTypeOrSelf(value).isF64())
    value = roundToOdd(code, value);
  return code.bitcast(code.cast<arith::TruncFOp>(value, to), code.getI16Type());
}

Value emitConstant(VectorBuilder &code, TypedAttr value) {
  if (auto tile = dyn_cast<SplatElementsAttr>(value))
    value = tile.getSplatValue<TypedAttr>();
  Type type = getLoweredElement(value.getType());
  if (isa<FloatType>(type))
    return code.constant(value);
  auto number = dyn_cast<FloatAttr>(value);
  APInt bits = number ? number.getValue().bitcastToAPInt() : cast<IntegerAttr>(value).getValue();
  return code.constant(code.getIntegerAttr(type, bits));
}

/// `low | high`, if they are two vectors extended into the halves of each lane; else null. Two
/// shuffles make that, where LLVM would extend, shift and merge.
static Value interleaveHalves(VectorBuilder &code, Value low, Value high) {
  auto first = low.getDefiningOp<arith::ExtUIOp>();
  auto shift = high.getDefiningOp<arith::ShLIOp>();
  auto second = shift ? shift.getLhs().getDefiningOp<arith::ExtUIOp>() : nullptr;
  APInt amount;
  int64_t lanes = std::max(getLanes(low), getLanes(high));
  if (!first || !second || lanes == 1 ||
      getElementTypeOrSelf(first.getIn()) != getElementTypeOrSelf(second.getIn()) ||
      !matchPattern(shift.getRhs(), m_ConstantInt(&amount)))
    return {};
  unsigned bits = getElementTypeOrSelf(first.getIn()).getIntOrFloatBitWidth();
  if (amount != bits || amount.getBitWidth() != 2 * bits)
    return {};
  return LLVM::BitcastOp::create(
      code, withLanes(getElementTypeOrSelf(low), lanes),
      code.interleave(code.splat(first.getIn(), lanes), code.splat(second.getIn(), lanes)));
}

/// The ops that need more, or less, than a copy on the lowered types; null for the others.
static Value emitSpecialCase(VectorBuilder &code, Operation *op, ValueRange operands) {
  Type result = getElementTypeOrSelf(op->getResult(0));
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::ConstantOp constant) { return emitConstant(code, constant.getValue()); })
      .Case<AssumeOp, PtrCastOp>([&](auto) { return operands[0]; })
      .Case([&](AddPtrOp) {
        unsigned bytes = getElementBytes(cast<PointerType>(result).getPointee());
        return code.add(operands[0], code.mul(code.resize(operands[1], 64), bytes));
      })
      .Case([&](arith::OrIOp) { return interleaveHalves(code, operands[0], operands[1]); })
      .Case([&](arith::SelectOp) { return code.select(operands[0], operands[1], operands[2]); })
      .Case([&](arith::BitcastOp) { return code.bitcast(operands[0], getLoweredElement(result)); })
      .Case<arith::IndexCastOp, arith::IndexCastUIOp>([&](auto) {
        return code.resize(operands[0], getLoweredElement(result).getIntOrFloatBitWidth(),
                           isa<arith::IndexCastOp>(op));
      })
      .Case([&](arith::ExtFOp extend) {
        return widen(code, operands[0], getElementTypeOrSelf(extend.getIn()), result);
      })
      .Case([&](arith::SIToFPOp convert) -> Value {
        if (!result.isBF16() || !getElementTypeOrSelf(convert.getIn()).isInteger(8))
          return {};
        // Every byte is exact, so nothing needs rounding.
        Value single = code.cast<arith::SIToFPOp>(operands[0], code.getF32Type());
        return code.resize(code.shiftRight(code.bitcast(single, code.getI32Type()), 16), 16);
      })
      .Case([&](arith::TruncFOp) { return narrow(code, operands[0], result); })
      .Default(Value());
}

Values emitElementwise(VectorBuilder &code, Operation *op, ValueRange operands) {
  if (Value result = emitSpecialCase(code, op, operands))
    return {result};

  int64_t lanes = 1;
  for (Value operand : operands)
    lanes = std::max(lanes, getLanes(operand));
  OperationState state(op->getLoc(), op->getName());
  state.addAttributes(op->getAttrDictionary().getValue());
  for (auto [operand, type] : llvm::zip_equal(operands, op->getOperandTypes())) {
    Type element = getElementTypeOrSelf(type);
    Value wide = isHalf(element) ? widen(code, operand, element, code.getF32Type()) : operand;
    state.addOperands(code.splat(wide, lanes));
  }
  for (Type type : op->getResultTypes()) {
    bool isWidened = isHalf(getElementTypeOrSelf(type));
    state.addTypes(withLanes(isWidened ? code.getF32Type() : getLoweredElement(type), lanes));
  }
  // Joined programs promise that their indices do not wrap only where they are not masked off.
  state.attributes.erase("overflowFlags");
  // Multiplies and adds may fuse, as in Triton. Nothing else is relaxed: softmax needs -inf.
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op) && getCodeOptions(op).fusesMultiplyAdd)
    state.attributes.set("fastmath", arith::FastMathFlagsAttr::get(op->getContext(),
                                                                   arith::FastMathFlags::contract));

  Values results = code.insert(Operation::create(state))->getResults();
  for (auto [result, type] : llvm::zip_equal(results, op->getResultTypes()))
    if (Type element = getElementTypeOrSelf(type); isHalf(element))
      result = narrow(code, result, element);
  return results;
}

} // namespace ridge::cpu
