// Ops that treat each element alone.

#include "lib/gpu/lowering/KernelLowering.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;

namespace ridge::gpu {

/// Computes one register of the op's only result.
using ScalarRule = Value (*)(ThreadBuilder &, Operation *, ValueRange);

static Type getResultType(Operation *op) { return getRegisterType(op->getResult(0).getType()); }

template <typename Target>
static Value map(ThreadBuilder &b, Operation *op, ValueRange operands) {
  return b.make<Target>(TypeRange(getResultType(op)), operands);
}

/// For an op whose result has the type of its operands, which may be pairs.
template <typename Target>
static Value mapAlike(ThreadBuilder &b, Operation *, ValueRange operands) {
  return b.make<Target>(TypeRange(operands[0].getType()), operands);
}

/// A product and a sum may be fused, as in Triton.
template <typename Target>
static Value mapContracting(ThreadBuilder &b, Operation *, ValueRange operands) {
  return b.make<Target>(operands[0], operands[1], LLVM::FastmathFlags::contract);
}

/// Widens a bf16 that is half of a word in one instruction. LLVM would first extract it, in
/// another.
static Value widenHalfOfWord(ThreadBuilder &b, LLVM::ExtractElementOp half) {
  constexpr int kHalfBits = 16;
  Value word = b.bitcast(half.getVector(), b.getI32Type());
  word = isZeroInteger(half.getPosition()) ? b.multiply(word, 1 << kHalfBits)
                                           : b.mask(word, -(1 << kHalfBits));
  return b.bitcast(word, b.getF32Type());
}

Value convertFloat(ThreadBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  auto half = value.getDefiningOp<LLVM::ExtractElementOp>();
  if (half && value.getType().isBF16() && type.isF32())
    return widenHalfOfWord(b, half);
  unsigned from = value.getType().getIntOrFloatBitWidth(), to = type.getIntOrFloatBitWidth();
  if (from == to)
    return convertFloat(b, convertFloat(b, value, b.getF32Type()), type);
  return from < to ? Value(b.make<LLVM::FPExtOp>(type, value))
                   : b.make<LLVM::FPTruncOp>(type, value);
}

static Value resizeFloat(ThreadBuilder &b, Operation *op, ValueRange operands) {
  return convertFloat(b, operands[0], getResultType(op));
}

template <typename Extend>
static Value resizeInteger(ThreadBuilder &b, Operation *op, ValueRange operands) {
  unsigned from = operands[0].getType().getIntOrFloatBitWidth();
  unsigned to = getResultType(op).getIntOrFloatBitWidth();
  if (from == to)
    return operands[0];
  return from < to ? map<Extend>(b, op, operands) : map<LLVM::TruncOp>(b, op, operands);
}

static Value reinterpret(ThreadBuilder &b, Operation *op, ValueRange operands) {
  return b.bitcast(operands[0], getResultType(op));
}

/// For intrinsics that must be told whether their edge case is poison. It never is.
template <typename Target>
static Value mapTotal(ThreadBuilder &b, Operation *op, ValueRange operands) {
  return b.make<Target>(getResultType(op), operands[0], false);
}

/// Division that rounds up (`Direction` 1) or down (-1). It corrects the truncated quotient by one
/// where that is inexact and was rounded the other way.
template <int Direction>
static Value divideRounding(ThreadBuilder &b, Operation *op, ValueRange operands) {
  using LLVM::ICmpPredicate;
  Value zero = b.zero(getResultType(op)), quotient = map<LLVM::SDivOp>(b, op, operands);
  Value isInexact = b.compare(ICmpPredicate::ne, map<LLVM::SRemOp>(b, op, operands), zero);
  Value isOnSide = b.compare(Direction < 0 ? ICmpPredicate::slt : ICmpPredicate::sge,
                             map<LLVM::XOrOp>(b, op, operands), zero);
  return b.select(b.both(isInexact, isOnSide),
                  b.add(quotient, b.integer(zero.getType(), Direction)), quotient);
}

static Value divideUnsignedUp(ThreadBuilder &b, Operation *op, ValueRange operands) {
  Type type = getResultType(op);
  Value isInexact =
      b.compare(LLVM::ICmpPredicate::ne, map<LLVM::URemOp>(b, op, operands), b.zero(type));
  return b.add(map<LLVM::UDivOp>(b, op, operands),
               b.select(isInexact, b.integer(type, 1), b.zero(type)));
}

static Value compareIntegers(ThreadBuilder &b, Operation *op, ValueRange operands) {
  // The two dialects number their predicates alike.
  auto predicate = static_cast<LLVM::ICmpPredicate>(cast<arith::CmpIOp>(op).getPredicate());
  return b.compare(predicate, operands[0], operands[1]);
}

static Value compareFloats(ThreadBuilder &b, Operation *op, ValueRange operands) {
  auto predicate = static_cast<LLVM::FCmpPredicate>(cast<arith::CmpFOp>(op).getPredicate());
  return b.make<LLVM::FCmpOp>(predicate, operands[0], operands[1]);
}

static Value addToPointer(ThreadBuilder &b, Operation *op, ValueRange operands) {
  Type pointee = cast<PointerType>(getElementTypeOrSelf(op->getResult(0))).getPointee();
  return b.advance(operands[0], b.signExtend(operands[1], b.getI64Type()), pointee);
}

static Value computeMath(ThreadBuilder &b, Operation *op, ValueRange operands) {
  return b.computeMath(op, operands);
}

static ScalarRule findRule(Operation *op) {
  static const DenseMap<TypeID, ScalarRule> rules = {
      {TypeID::get<arith::AddIOp>(), map<LLVM::AddOp>},
      {TypeID::get<arith::SubIOp>(), map<LLVM::SubOp>},
      {TypeID::get<arith::MulIOp>(), map<LLVM::MulOp>},
      {TypeID::get<arith::DivSIOp>(), map<LLVM::SDivOp>},
      {TypeID::get<arith::DivUIOp>(), map<LLVM::UDivOp>},
      {TypeID::get<arith::RemSIOp>(), map<LLVM::SRemOp>},
      {TypeID::get<arith::RemUIOp>(), map<LLVM::URemOp>},
      {TypeID::get<arith::CeilDivSIOp>(), divideRounding<1>},
      {TypeID::get<arith::FloorDivSIOp>(), divideRounding<-1>},
      {TypeID::get<arith::CeilDivUIOp>(), divideUnsignedUp},
      {TypeID::get<arith::AndIOp>(), map<LLVM::AndOp>},
      {TypeID::get<arith::OrIOp>(), map<LLVM::OrOp>},
      {TypeID::get<arith::XOrIOp>(), map<LLVM::XOrOp>},
      {TypeID::get<arith::ShLIOp>(), map<LLVM::ShlOp>},
      {TypeID::get<arith::ShRSIOp>(), map<LLVM::AShrOp>},
      {TypeID::get<arith::ShRUIOp>(), map<LLVM::LShrOp>},
      {TypeID::get<arith::MaxSIOp>(), map<LLVM::SMaxOp>},
      {TypeID::get<arith::MinSIOp>(), map<LLVM::SMinOp>},
      {TypeID::get<arith::MaxUIOp>(), map<LLVM::UMaxOp>},
      {TypeID::get<arith::MinUIOp>(), map<LLVM::UMinOp>},
      {TypeID::get<arith::CmpIOp>(), compareIntegers},
      {TypeID::get<math::AbsIOp>(), mapTotal<LLVM::AbsOp>},
      {TypeID::get<math::CountLeadingZerosOp>(), mapTotal<LLVM::CountLeadingZerosOp>},
      {TypeID::get<math::CountTrailingZerosOp>(), mapTotal<LLVM::CountTrailingZerosOp>},
      {TypeID::get<math::CtPopOp>(), map<LLVM::CtPopOp>},

      {TypeID::get<arith::AddFOp>(), mapContracting<LLVM::FAddOp>},
      {TypeID::get<arith::SubFOp>(), mapContracting<LLVM::FSubOp>},
      {TypeID::get<arith::MulFOp>(), mapContracting<LLVM::FMulOp>},
      {TypeID::get<arith::NegFOp>(), mapAlike<LLVM::FNegOp>},
      {TypeID::get<arith::MaxNumFOp>(), mapAlike<LLVM::MaxNumOp>},
      {TypeID::get<arith::MinNumFOp>(), mapAlike<LLVM::MinNumOp>},
      {TypeID::get<arith::MaximumFOp>(), mapAlike<LLVM::MaximumOp>},
      {TypeID::get<arith::MinimumFOp>(), mapAlike<LLVM::MinimumOp>},
      {TypeID::get<arith::CmpFOp>(), compareFloats},
      {TypeID::get<math::AbsFOp>(), mapAlike<LLVM::FAbsOp>},
      {TypeID::get<math::FmaOp>(), mapAlike<LLVM::FMAOp>},
      {TypeID::get<math::CopySignOp>(), map<LLVM::CopySignOp>},
      {TypeID::get<math::CeilOp>(), map<LLVM::FCeilOp>},
      {TypeID::get<math::FloorOp>(), map<LLVM::FFloorOp>},
      {TypeID::get<math::TruncOp>(), map<LLVM::FTruncOp>},
      {TypeID::get<math::RoundOp>(), map<LLVM::RoundOp>},
      {TypeID::get<math::RoundEvenOp>(), map<LLVM::RoundEvenOp>},

      {TypeID::get<arith::ExtSIOp>(), resizeInteger<LLVM::SExtOp>},
      {TypeID::get<arith::ExtUIOp>(), resizeInteger<LLVM::ZExtOp>},
      {TypeID::get<arith::TruncIOp>(), resizeInteger<LLVM::SExtOp>},
      {TypeID::get<arith::IndexCastOp>(), resizeInteger<LLVM::SExtOp>},
      {TypeID::get<arith::IndexCastUIOp>(), resizeInteger<LLVM::ZExtOp>},
      {TypeID::get<arith::ExtFOp>(), resizeFloat},
      {TypeID::get<arith::TruncFOp>(), resizeFloat},
      {TypeID::get<arith::SIToFPOp>(), map<LLVM::SIToFPOp>},
      {TypeID::get<arith::UIToFPOp>(), map<LLVM::UIToFPOp>},
      {TypeID::get<arith::FPToSIOp>(), map<LLVM::FPToSIOp>},
      {TypeID::get<arith::FPToUIOp>(), map<LLVM::FPToUIOp>},
      {TypeID::get<arith::BitcastOp>(), reinterpret},
      {TypeID::get<arith::SelectOp>(), map<LLVM::SelectOp>},

      {TypeID::get<PtrCastOp>(), reinterpret},
      {TypeID::get<AssumeOp>(), reinterpret},
      {TypeID::get<AddPtrOp>(), addToPointer},
  };
  return rules.lookup_or(op->getName().getTypeID(), computeMath);
}

/// Whether one instruction can compute two elements, side by side in a word.
static bool worksOnPairs(Operation *op) {
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::NegFOp, arith::MaxNumFOp,
             arith::MinNumFOp, arith::MaximumFOp, arith::MinimumFOp, math::AbsFOp, math::FmaOp>(
             op) &&
         getElementBytes(op->getResult(0).getType()) == 2;
}

/// Applies the op's rule to each register; empty if it has none. `repeating` has the bits of a
/// register's number on which the result does not depend.
static Registers applyRule(ThreadBuilder &b, Operation *op, ArrayRef<Registers> tiles,
                           size_t repeating) {
  ScalarRule rule = findRule(op);
  // After a broadcast many registers have the same operands, and are computed once.
  DenseMap<std::tuple<Value, Value, Value>, Value> computed;
  Registers results;
  for (size_t reg = 0; reg < tiles.back().size(); ++reg) {
    // The condition of a select may be a scalar.
    auto operands = llvm::map_to_vector<3>(
        tiles, [&](ArrayRef<Value> tile) { return tile[(reg & ~repeating) % tile.size()]; });
    Value &result = computed[{operands.front(), operands[operands.size() / 2], operands.back()}];
    if (!result)
      result = rule(b, op, operands);
    if (!result)
      return {};
    results.push_back(result);
  }
  return results;
}

/// Whether an elementwise op takes or gives 8-bit floats as numbers, and not as mere bits.
static bool computesWithFloat8(Operation *op) {
  return !isa<arith::BitcastOp, arith::SelectOp>(op) &&
         (isFloat8(op->getOperand(0).getType()) || isFloat8(op->getResult(0).getType()));
}

static Registers computeElementwise(KernelLowering &b, Operation *op) {
  if (computesWithFloat8(op))
    return b.convertFloat8(op);
  if (b.options.isEnabled("packed-integers"))
    if (Registers packed = computePacked(b, op); !packed.empty())
      return packed;
  auto tiles =
      llvm::map_to_vector(op->getOperands(), [&](Value tile) { return Registers(b.get(tile)); });
  if (worksOnPairs(op) && tiles.front().size() > 1) {
    Type element = getResultType(op), pair = VectorType::get(2, element);
    for (Registers &tile : tiles)
      tile = llvm::map_to_vector(b.pack(tile), [&](Value word) { return b.bitcast(word, pair); });
    return b.unpack(applyRule(b, op, tiles, 0), element);
  }
  auto bits = op->getAttrOfType<IntegerAttr>(kConstantBitsAttrName);
  return applyRule(b, op, tiles, bits ? getLayout(op->getResult(0)).registerOf(bits.getInt()) : 0);
}

void lowerElementwise(KernelLowering &b, Operation *op) {
  Registers results;
  if (op->getNumResults() == 1 && op->getNumOperands() > 0)
    results = computeElementwise(b, op);
  if (results.empty())
    return b.reportBug(op,
                       "the GPU back end cannot compile '" + op->getName().getStringRef() + "'");
  b.set(op->getResult(0), results);
}

} // namespace ridge::gpu
