#include "lib/frontend/evaluator/Arithmetic.h"

#include "lib/frontend/evaluator/ConstantOperators.h"

using namespace mlir;

namespace ridge::frontend {

using enum ElementType;
using enum Operator;
using TensorPair = std::pair<Tensor, Tensor>;

//===----------------------------------------------------------------------===//
// Promotion
//===----------------------------------------------------------------------===//

static DType getType(const Object &operand) {
  const auto *tensor = operand.getIf<Tensor>();
  return tensor ? tensor->type : getLiteralType(operand);
}

int getKindRank(DType type) { return type == I1 ? 0 : type.isInteger() ? 1 : 2; }

DType promote(DType a, DType b) {
  if (a == b)
    return a;
  if (a.isPointer && b.isPointer && a.pointee() == b.pointee())
    return a.isConst ? a : b;
  if (a.isPointer || b.isPointer)
    reject("{0} and {1} have no common type", a.str(), b.str());
  for (DType winner : {F64, F32, F16})
    if (a == winner || b == winner)
      return winner;
  if (a.isFloat8() && b.isFloat8())
    return F16;
  if (a.isFloat() || b.isFloat())
    return F32;
  if (a.bits() != b.bits())
    return a.bits() > b.bits() ? a : b;
  return a.isSigned() ? b : a;
}

/// Literals take the type of the tensors beside them, unless they are of a higher kind:
/// bool < int < float.
static DType getCommonType(ArrayRef<Object> operands) {
  std::optional<DType> ofTensors, ofLiterals;
  for (const Object &operand : operands) {
    std::optional<DType> &type = operand.isNumber() ? ofLiterals : ofTensors;
    type = promote(type.value_or(getType(operand)), getType(operand));
  }
  if (!ofTensors || !ofLiterals)
    return ofTensors ? *ofTensors : *ofLiterals;
  return getKindRank(*ofLiterals) <= getKindRank(*ofTensors) ? *ofTensors
                                                             : promote(*ofTensors, *ofLiterals);
}

static Tensor convertOperand(TileBuilder &tiles, const Object &operand, DType type) {
  if (!operand.isNumber())
    return tiles.cast(operand, type);
  if (type.isInteger() && !canHold(type, *operand.getInteger()))
    reject("{0} does not fit in {1}, the type of the other operand; convert that one with .to()",
           operand.str(), type.str());
  return tiles.constant(operand, type);
}

static TensorPair unifyAs(TileBuilder &tiles, const Object &left, const Object &right, DType type) {
  TensorPair pair{convertOperand(tiles, left, type), convertOperand(tiles, right, type)};
  tiles.broadcastTogether({&pair.first, &pair.second});
  return pair;
}

/// No device computes in 8-bit floats, and fp16 holds all their values.
static DType getComputedType(const Object &left, const Object &right) {
  DType type = getCommonType({left, right});
  return type.isFloat8() ? F16 : type;
}

static TensorPair unify(TileBuilder &tiles, const Object &left, const Object &right) {
  return unifyAs(tiles, left, right, getComputedType(left, right));
}

//===----------------------------------------------------------------------===//
// Operators
//===----------------------------------------------------------------------===//

template <typename SignedOp, typename UnsignedOp = SignedOp>
static Tensor build(TileBuilder &tiles, const TensorPair &operands, bool isSigned = true) {
  auto [a, b] = operands;
  return {isSigned ? Value(SignedOp::create(tiles, a.ir, b.ir))
                   : Value(UnsignedOp::create(tiles, a.ir, b.ir)),
          a.type};
}

template <typename FloatOp, typename SignedOp, typename UnsignedOp = SignedOp>
static Tensor buildByType(TileBuilder &tiles, const TensorPair &operands) {
  DType type = operands.first.type;
  return type.isFloat() ? build<FloatOp>(tiles, operands)
                        : build<SignedOp, UnsignedOp>(tiles, operands, type.isSigned());
}

static Tensor buildComparison(TileBuilder &tiles, Operator op, const Object &left,
                              const Object &right) {
  using F = arith::CmpFPredicate;
  using I = arith::CmpIPredicate;
  static constexpr std::array kFloat = {F::OLT, F::OLE, F::OGT, F::OGE, F::OEQ, F::UNE};
  static constexpr std::array kSigned = {I::slt, I::sle, I::sgt, I::sge, I::eq, I::ne};
  static constexpr std::array kUnsigned = {I::ult, I::ule, I::ugt, I::uge, I::eq, I::ne};
  size_t index = static_cast<size_t>(op) - static_cast<size_t>(Less);

  auto prepare = [&](const Object &operand) {
    return getType(operand).isPointer ? tiles.cast(operand, U64) : operand;
  };
  Object first = prepare(left);
  auto [a, b] = unify(tiles, first, prepare(right));
  if (a.type.isFloat())
    return {arith::CmpFOp::create(tiles, kFloat[index], a.ir, b.ir), I1};
  return {
      arith::CmpIOp::create(tiles, (a.type.isSigned() ? kSigned : kUnsigned)[index], a.ir, b.ir),
      I1};
}

static Tensor buildPointerStep(TileBuilder &tiles, Operator op, const Object &left,
                               const Object &right) {
  bool pointerIsLeft = getType(left).isPointer;
  const Object &distance = pointerIsLeft ? right : left;
  DType type = getType(distance);
  if (op != Add && !(op == Subtract && pointerIsLeft))
    reject("'{0}' does not apply to {1} and {2}; a pointer can only move by + and -, and tl.load "
           "reads what it points to",
           spelling(op), left.describe(), right.describe());
  if (!type.isInteger())
    reject("a pointer moves by an integer, not by {0}{1}", distance.describe(),
           type.isFloat() ? "; '/' gives a float, and '//' an integer" : "");

  // ridge.addptr extends the sign, so an unsigned offset must not reach the top bit.
  Tensor offset = tiles.cast(distance, type.bits() < 32 || type == I32 ? I32 : I64);
  if (op == Subtract)
    offset = buildUnary(tiles, Negate, offset);
  Tensor pointer = tiles.materialise(pointerIsLeft ? left : right);
  tiles.broadcastTogether({&pointer, &offset});
  return {AddPtrOp::create(tiles, pointer.ir.getType(), pointer.ir, offset.ir), pointer.type};
}

static Tensor buildDivision(TileBuilder &tiles, Operator op, const Object &left,
                            const Object &right) {
  DType type = getComputedType(left, right);
  if (type.isInteger() && !left.isNumber() && !right.isNumber() &&
      getType(left).isSigned() != getType(right).isSigned())
    reject("'{0}' cannot mix signed and unsigned operands, {1} and {2}; convert one with .to()",
           spelling(op), left.str(), right.str());
  if (op == FloorDivide && type.isFloat())
    reject("'//' needs integers, not {0} and {1}; use tl.floor(a / b)", left.describe(),
           right.describe());
  if (type.isInteger() && op != Divide && right.getInteger() == 0)
    reject("division by zero");

  bool needsSingle = type.isFloat() ? type.bits() < 32 : op == Divide;
  TensorPair operands = unifyAs(tiles, left, right, needsSingle ? F32 : type);
  if (op == Modulo)
    return buildByType<arith::RemFOp, arith::RemSIOp, arith::RemUIOp>(tiles, operands);
  Tensor quotient = buildByType<arith::DivFOp, arith::DivSIOp, arith::DivUIOp>(tiles, operands);
  if (quotient.type == F32)
    quotient.ir.getDefiningOp<arith::DivFOp>().setFastmath(arith::FastMathFlags::afn);
  return quotient;
}

/// A literal count may be the width or more, as in `n >> 32` where the type of `n` depends on its
/// value. All bits are then shifted out.
static Tensor buildShift(TileBuilder &tiles, Operator op, const Object &left, const Object &right) {
  DType type = getComputedType(left, right);
  bool keepsSign = op == ShiftRight && (left.isNumber() ? type : getType(left)).isSigned();
  Integer count = right.getInteger().value_or(0);
  if (count < 0)
    reject("cannot shift by a negative count, {0}", right.str());
  if (count >= type.bits())
    return keepsSign ? buildShift(tiles, op, tiles.cast(left, type), type.bits() - 1)
                     : tiles.constant(0, type, tiles.materialise(left).shape());
  TensorPair operands = unify(tiles, left, right);
  return op == ShiftLeft ? build<arith::ShLIOp>(tiles, operands)
                         : build<arith::ShRSIOp, arith::ShRUIOp>(tiles, operands, keepsSign);
}

static Tensor buildBitOperation(TileBuilder &tiles, Operator op, const Object &left,
                                const Object &right) {
  if (!getType(left).isInteger() || !getType(right).isInteger())
    reject("'{0}' needs integers or booleans, not {1} and {2}{3}", spelling(op), left.describe(),
           right.describe(), op >= BitAnd ? "; comparisons beside it need parentheses" : "");
  if (op == ShiftLeft || op == ShiftRight)
    return buildShift(tiles, op, left, right);
  TensorPair operands = unify(tiles, left, right);
  return op == BitAnd  ? build<arith::AndIOp>(tiles, operands)
         : op == BitOr ? build<arith::OrIOp>(tiles, operands)
                       : build<arith::XOrIOp>(tiles, operands);
}

Tensor buildBinary(TileBuilder &tiles, Operator op, const Object &left, const Object &right) {
  for (const Object *operand : {&left, &right})
    if (!operand->is<Tensor>() && !operand->isNumber())
      rejectOperands(op, left, right);
  if (isComparison(op))
    return buildComparison(tiles, op, left, right);
  if (getType(left).isPointer || getType(right).isPointer)
    return buildPointerStep(tiles, op, left, right);
  switch (op) {
  case Add:
    return buildByType<arith::AddFOp, arith::AddIOp>(tiles, unify(tiles, left, right));
  case Subtract:
    return buildByType<arith::SubFOp, arith::SubIOp>(tiles, unify(tiles, left, right));
  case Multiply:
    return buildByType<arith::MulFOp, arith::MulIOp>(tiles, unify(tiles, left, right));
  case Divide:
  case FloorDivide:
  case Modulo:
    return buildDivision(tiles, op, left, right);
  case Power:
    reject("'**' is not supported on run-time values; multiply, or use libdevice.pow");
  case MatrixMultiply:
    reject("'@' is not supported; use tl.dot");
  default:
    return buildBitOperation(tiles, op, left, right);
  }
}

Tensor buildUnary(TileBuilder &tiles, Operator op, Tensor operand) {
  if (op == Not)
    return buildUnary(tiles, Invert, tiles.cast(operand, I1));
  if (operand.type.isPointer || (op == Invert && operand.type.isFloat()))
    reject("'{0}' does not apply to {1}", spelling(op), Object(operand).describe());
  if (op == Plus)
    return operand;
  if (operand.type.isFloat8())
    return tiles.bitcast(buildBinary(tiles, BitXor, tiles.bitcast(operand, U8), 0x80),
                         operand.type);
  if (operand.type.isFloat())
    return {arith::NegFOp::create(tiles, operand.ir), operand.type};
  Tensor other = tiles.constant(op == Invert ? -1 : 0, operand.type, operand.shape());
  return op == Invert ? buildBinary(tiles, BitXor, operand, other)
                      : buildBinary(tiles, Subtract, other, operand);
}

Tensor buildLogical(TileBuilder &tiles, Operator op, Tensor left, Tensor right) {
  left = tiles.cast(left, I1);
  return buildBinary(tiles, op == Or ? BitOr : BitAnd, left, tiles.cast(right, I1));
}

Tensor buildSelect(TileBuilder &tiles, const Object &condition, const Object &ifTrue,
                   const Object &ifFalse) {
  Tensor mask = tiles.cast(condition, I1);
  auto [a, b] = unifyAs(tiles, ifTrue, ifFalse, getCommonType({ifTrue, ifFalse}));
  tiles.broadcastTogether({&mask, &a, &b});
  return {arith::SelectOp::create(tiles, mask.ir, a.ir, b.ir), a.type};
}

Tensor buildExtreme(TileBuilder &tiles, Extreme which, const Object &left, const Object &right,
                    bool propagatesNaN) {
  for (const Object *operand : {&left, &right})
    if (getType(*operand).isPointer)
      reject("a minimum or maximum needs numbers, not {0}", operand->describe());
  TensorPair operands = unify(tiles, left, right);
  using namespace arith;
  if (which == Extreme::Minimum)
    return propagatesNaN ? buildByType<MinimumFOp, MinSIOp, MinUIOp>(tiles, operands)
                         : buildByType<MinNumFOp, MinSIOp, MinUIOp>(tiles, operands);
  return propagatesNaN ? buildByType<MaximumFOp, MaxSIOp, MaxUIOp>(tiles, operands)
                       : buildByType<MaxNumFOp, MaxSIOp, MaxUIOp>(tiles, operands);
}

Tensor buildClamp(TileBuilder &tiles, const Object &value, const Object &lower, const Object &upper,
                  bool propagatesNaN) {
  Tensor converted = convertOperand(tiles, value, getCommonType({value, lower, upper}));
  return buildExtreme(tiles, Extreme::Minimum,
                      buildExtreme(tiles, Extreme::Maximum, converted, lower, propagatesNaN), upper,
                      propagatesNaN);
}

} // namespace ridge::frontend
