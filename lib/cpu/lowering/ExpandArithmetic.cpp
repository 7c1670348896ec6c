#include "lib/cpu/Passes.h"
#include "lib/cpu/lowering/InlineMath.h"
#include "lib/cpu/lowering/SoftHalf.h"
#include "lib/cpu/lowering/VectorMath.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::cpu {

#define GEN_PASS_DEF_EXPANDARITHMETIC
#include "lib/cpu/Passes.h.inc"

/// The value of an integer constant, scalar or splat.
static std::optional<APInt> getConstant(Value value) {
  APInt known;
  return matchPattern(value, m_ConstantInt(&known)) ? std::optional(known) : std::nullopt;
}

static unsigned getBits(Value value) { return getElementTypeOrSelf(value).getIntOrFloatBitWidth(); }

namespace {

class Expander {
public:
  Expander(LLVM::LLVMFuncOp function, const Machine &machine, bool callsVectorMath)
      : code(function), math(code, machine), machine(machine), callsVectorMath(callsVectorMath),
        hasAvx512(machine.hasAvx512()), convertsHalves(machine.has("f16c") || machine.has("neon")) {
  }

  void expand(Operation *op) {
    code.setInsertionPoint(op);
    code.setLoc(op->getLoc());
    if (Value result =
            isa<math::MathDialect>(op->getDialect()) ? expandMath(op) : expandArith(op)) {
      op->getResult(0).replaceAllUsesWith(result);
      op->erase();
    }
  }

  void eraseReplaced() {
    for (Operation *op : replaced)
      if (op->use_empty())
        op->erase();
  }

private:
  /// These give null for an op that LLVM handles well.
  Value expandArith(Operation *op) {
    return TypeSwitch<Operation *, Value>(op)
        .Case<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp, arith::FloorDivSIOp>(
            [&](auto) { return expandDivision(op, /*isSigned=*/true); })
        .Case<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(
            [&](auto) { return expandDivision(op, /*isSigned=*/false); })
        .Case<arith::ShLIOp, arith::ShRUIOp, arith::ShRSIOp>([&](auto) { return expandShift(op); })
        .Case([&](arith::FPToSIOp) { return expandToInteger(op, /*isSigned=*/true); })
        .Case([&](arith::FPToUIOp) { return expandToInteger(op, /*isSigned=*/false); })
        .Case<arith::MaxNumFOp, arith::MinNumFOp>([&](auto) { return expandExtremum(op); })
        .Case([&](arith::ExtFOp extend) {
          return needsSoftware(extend.getIn()) ? extendHalfInSoftware(code, extend.getIn())
                                               : Value();
        })
        .Case([&](arith::TruncFOp round) {
          return needsSoftware(round) ? roundToHalfInSoftware(code, round.getIn()) : Value();
        })
        .Case([&](arith::BitcastOp bits) { return expandBFloat(bits); })
        .Case([&](arith::RemFOp) { return expandRemainder(op); })
        .Default(Value());
  }

  bool needsSoftware(Value value) { return !convertsHalves && getElementTypeOrSelf(value).isF16(); }

  /// Lowered code takes a bf16 only as bits. The instruction that rounds to one flushes subnormals,
  /// so vectors with one of those, or with a NaN, go without.
  Value expandBFloat(arith::BitcastOp bits) {
    constexpr int kNaNOrSubnormal = 0b1010'0001;
    constexpr int64_t kLanes = InlineMath::kWideLanes;
    auto round = bits.getIn().getDefiningOp<arith::TruncFOp>();
    if (!round || !getElementTypeOrSelf(round).isBF16())
      return {};
    Value single = round.getIn();
    replaced.insert(round);
    // What is widened again at once is better left in its 32 bits.
    if (!hasAvx512 || !machine.has("avx512bf16") || getLanes(single) < kLanes ||
        llvm::any_of(bits->getUsers(), llvm::IsaPred<arith::ExtUIOp>))
      return roundToBFloatInSoftware(code, single);
    Value isSpecial = code.boolean(false);
    for (int64_t first = 0; first < getLanes(single); first += kLanes)
      isSpecial = code.bitOr(
          code.callIntrinsic("llvm.x86.avx512.fpclass.ps.512", withLanes(code.getI1Type(), kLanes),
                             {code.slice(single, first, kLanes),
                              code.constant(code.getI32Type(), kNaNOrSubnormal)}),
          isSpecial);
    auto convert = [&](const Values &piece) {
      Value whole = piece[0];
      Type type = withLanes(code.getBF16Type(), getLanes(whole));
      return code.bitcast(
          getLanes(whole) == kLanes
              ? code.callIntrinsic("llvm.x86.avx512bf16.cvtneps2bf16.512", type, whole)
              : code.callIntrinsic(
                    "llvm.x86.avx512bf16.cvtne2ps2bf16.512", type,
                    {code.slice(whole, kLanes, kLanes), code.slice(whole, 0, kLanes)}),
          code.getI16Type());
    };
    return code.choose(
        code.equal(code.maskBits(isSpecial), 0),
        [&] { return code.inPieces(single, 2 * kLanes, convert); },
        [&] { return roundToBFloatInSoftware(code, single); });
  }

  Value expandMath(Operation *op) {
    Value x = op->getOperand(0);
    StringRef name = op->getName().stripDialect();
    auto inlineF32 = [&](Value (InlineMath::*function)(Value)) {
      return getElementTypeOrSelf(x).isF32() ? (math.*function)(x) : fallBack(op, name);
    };
    return TypeSwitch<Operation *, Value>(op)
        .Case([&](math::ExpOp) { return getBits(x) == 32 ? math.exp(x) : math.expOfDouble(x); })
        .Case([&](math::Exp2Op) { return inlineF32(&InlineMath::exp2); })
        .Case([&](math::LogOp) { return inlineF32(&InlineMath::log); })
        .Case([&](math::Log2Op) { return inlineF32(&InlineMath::log2); })
        .Case([&](math::TanhOp) { return inlineF32(&InlineMath::tanh); })
        .Case([&](math::ErfOp) { return inlineF32(&InlineMath::erf); })
        .Case<math::SinOp, math::CosOp>([&](auto) { return expandAngle(op, name); })
        .Case<math::AcosOp, math::AcoshOp, math::AsinOp, math::AsinhOp, math::AtanOp, math::Atan2Op,
              math::AtanhOp, math::CbrtOp, math::CoshOp, math::ErfcOp, math::ExpM1Op, math::Log10Op,
              math::Log1pOp, math::SinhOp, math::TanOp>([&](auto) { return fallBack(op, name); })
        .Case([&](math::PowFOp) { return expandPower(op); })
        .Default(Value());
  }

  Value fallBack(Operation *op, StringRef name) {
    ValueRange operands = op->getOperands();
    if (Value result = callsVectorMath ? callVectorMath(code, machine, name, operands) : Value())
      return result;
    if (getLanes(op->getResult(0)) > 1)
      op->emitRemark() << "'" << name << "' of " << getElementTypeOrSelf(op->getResult(0))
                       << " has no vector form, so the C library computes each element";
    return callForEachLane(op, name);
  }

  /// Calls the C function `name`, or its f32 version, on the operands of `op`.
  Value callForEachLane(Operation *op, StringRef name) {
    Type element = getElementTypeOrSelf(op->getResult(0));
    auto type =
        LLVM::LLVMFunctionType::get(element, SmallVector<Type>(op->getNumOperands(), element));
    auto call = [&](ValueOrLiteral lane) {
      Values arguments;
      for (Value operand : op->getOperands())
        arguments.push_back(code.getLane(operand, lane));
      return code.callLibrary(name.str() + (element.isF32() ? "f" : ""), type, arguments);
    };
    Value first = op->getOperand(0);
    if (getLanes(first) == 1)
      return call(0);
    return code.loop(0, getLanes(first), 1, first, [&](Value lane, const Values &results) {
      return Values{LLVM::InsertElementOp::create(code, results[0], call(lane), lane)};
    })[0];
  }

  Value expandAngle(Operation *op, StringRef name) {
    Value x = op->getOperand(0);
    if (!getElementTypeOrSelf(x).isF32())
      return fallBack(op, name);
    return code.choose(
        code.allLanes(code.atMost(code.apply<math::AbsFOp>(x), InlineMath::kMaxAngle)),
        [&] { return name == "sin" ? math.sin(x) : math.cos(x); },
        [&] { return callForEachLane(op, name); });
  }

  /// Null unless the power is one that a few exact or correctly rounded steps can do.
  Value raiseToConstant(Value x, double power) {
    if (std::abs(power) == 0.5) {
      // Unlike a square root, the power is positive for -0 and for -inf.
      Value root = code.apply<math::SqrtOp>(code.select(code.equal(x, -HUGE_VAL), HUGE_VAL, x));
      root = code.apply<math::AbsFOp>(root);
      return power < 0 ? code.div(1, root) : root;
    }
    if (!llvm::is_contained({-2.0, -1.0, 1.0, 2.0, 3.0, 4.0}, power))
      return {};
    Value factor = power < 0 ? code.div(1, x) : x, product = factor;
    for (int count = 1; count < std::abs(power); ++count)
      product = code.mul(product, factor);
    return product;
  }

  Value expandPower(Operation *op) {
    Value x = op->getOperand(0), y = op->getOperand(1);
    APFloat constant(0.0);
    bool isConstant = matchPattern(y, m_ConstantFloat(&constant));
    if (Value result = isConstant ? raiseToConstant(x, constant.convertToDouble()) : Value())
      return result;
    auto call = [&] { return fallBack(op, "pow"); };
    auto raise = [&] { return getBits(x) == 32 ? math.pow(x, y, call) : call(); };
    auto splat = y.getDefiningOp<LLVM::ShuffleVectorOp>();
    if (!splat || !llvm::all_equal(splat.getMask()))
      return raise();
    // An exponent that is given at run time is still often one of these.
    auto tryPowers = [&](auto &self, ArrayRef<double> powers) -> Value {
      if (powers.empty())
        return raise();
      return code.choose(
          code.equal(code.getLane(y, 0), powers.front()),
          [&] { return raiseToConstant(x, powers.front()); },
          [&] { return self(self, powers.drop_front()); });
    };
    return tryPowers(tryPowers, {2.0, 3.0, 0.5});
  }

  /// While the quotient is well within the mantissa, it is rounded to at most one too many, and a
  /// fused multiply-add gives the remainder exactly.
  Value expandRemainder(Operation *op) {
    if (!machine.has("fma") && !machine.has("neon"))
      return fallBack(op, "fmod");
    Value x = op->getOperand(0), size = code.apply<math::AbsFOp>(x);
    Value divisor = code.apply<math::AbsFOp>(op->getOperand(1));
    Value quotient = code.apply<math::TruncOp>(code.div(size, divisor));
    Value rest = LLVM::FMAOp::create(code, code.apply<arith::NegFOp>(quotient), divisor, size);
    rest = code.select(code.less(rest, 0.0), code.add(rest, divisor), rest);
    Value result = code.apply<math::CopySignOp>(rest, x);
    Value isExact = code.bitAnd(code.less(quotient, std::ldexp(1.0, getBits(x) == 32 ? 22 : 51)),
                                code.less(divisor, INFINITY));
    return code.choose(
        code.allLanes(isExact), [&] { return result; },
        [&] { return callForEachLane(op, "fmod"); });
  }

  /// One instruction that skips NaN, in place of LLVM's three.
  Value expandExtremum(Operation *op) {
    constexpr int kMinimum = 0b0100, kMaximum = 0b0101, kCurrentRounding = 4;
    constexpr int64_t kNarrowest = 4, kWidest = InlineMath::kWideLanes;
    Value result = op->getResult(0);
    if (!hasAvx512 || !getElementTypeOrSelf(result).isF32() || getLanes(result) < kNarrowest)
      return {};
    return code.inPieces(op->getOperands(), kWidest, [&](const Values &pair) {
      int64_t lanes = getLanes(pair[0]);
      Values arguments{
          pair[0], pair[1],
          code.constant(code.getI32Type(), isa<arith::MaxNumFOp>(op) ? kMaximum : kMinimum),
          pair[0], code.constant(code.getIntegerType(std::max<int>(lanes, 8)), -1)};
      if (lanes == kWidest)
        arguments.push_back(code.constant(code.getI32Type(), kCurrentRounding));
      return code.callIntrinsic("llvm.x86.avx512.mask.range.ps." + std::to_string(32 * lanes),
                                pair[0].getType(), arguments);
    });
  }

  /// For a divisor that is not zero, nor -1 if signed.
  Value divide(Value a, Value b, bool isSigned) {
    if (getLanes(a) == 1 || getBits(a) > 32 || getConstant(b))
      return isSigned ? code.div(a, b) : code.apply<arith::DivUIOp>(a, b);
    // Only floats can be divided in vectors, and an f64 holds these quotients closely enough.
    auto toDouble = [&](Value x) {
      return isSigned ? code.cast<arith::SIToFPOp>(x, code.getF64Type())
                      : code.cast<arith::UIToFPOp>(x, code.getF64Type());
    };
    Value quotient = code.div(toDouble(a), toDouble(b));
    return isSigned ? code.cast<arith::FPToSIOp>(quotient, getElementTypeOrSelf(a))
                    : code.cast<arith::FPToUIOp>(quotient, getElementTypeOrSelf(a));
  }

  Value expandDivision(Operation *op, bool isSigned) {
    Value a = op->getOperand(0), b = op->getOperand(1);
    // The hardware traps on zero, and on the most negative number over -1.
    Value isZero = code.equal(b, 0),
          isMinusOne = isSigned ? code.equal(b, -1) : code.boolean(false);
    Value divisor = code.select(code.bitOr(isZero, isMinusOne), 1, b);
    Value quotient = divide(a, divisor, isSigned);
    Value remainder = code.sub(a, code.mul(quotient, divisor));
    if (isa<arith::RemSIOp, arith::RemUIOp>(op))
      return remainder;

    if (!isa<arith::DivSIOp, arith::DivUIOp>(op)) {
      Value isNegative = isSigned ? code.less(code.bitXor(a, b), 0) : code.boolean(false);
      Value rounded = isa<arith::FloorDivSIOp>(op)
                          ? code.select(isNegative, code.sub(quotient, 1), quotient)
                          : code.select(isNegative, quotient, code.add(quotient, 1));
      quotient = code.select(code.equal(remainder, 0), quotient, rounded);
    }
    return code.select(isZero, 0, code.select(isMinusOne, code.sub(0, a), quotient));
  }

  Value expandShift(Operation *op) {
    Value a = op->getOperand(0), amount = op->getOperand(1);
    if (std::optional<APInt> known = getConstant(amount); known && known->ult(getBits(a)))
      return {};
    Value limited = code.apply<arith::MinUIOp>(amount, getBits(a) - 1);
    if (isa<arith::ShRSIOp>(op))
      return code.apply<arith::ShRSIOp>(a, limited);
    Value shifted = isa<arith::ShLIOp>(op) ? code.shiftLeft(a, amount) : code.shiftRight(a, amount);
    return code.select(code.equal(amount, limited), shifted, 0);
  }

  /// NaN gives zero. LLVM's saturating intrinsics would convert lane by lane.
  Value expandToInteger(Operation *op, bool isSigned) {
    Value x = op->getOperand(0);
    Type type = getElementTypeOrSelf(op->getResult(0));
    unsigned bits = type.getIntOrFloatBitWidth();
    double limit = std::ldexp(1.0, bits - isSigned);
    Value raised = code.max(x, isSigned ? -limit : 0.0);
    Value converted = isSigned ? code.cast<arith::FPToSIOp>(raised, type)
                               : code.cast<arith::FPToUIOp>(raised, type);
    Value saturated = code.select(code.less(x, limit), converted, llvm::maxUIntN(bits) >> isSigned);
    return code.select(code.isNaN(x), 0, saturated);
  }

  VectorBuilder code;
  InlineMath math;
  const Machine &machine;
  bool callsVectorMath, hasAvx512, convertsHalves;
  /// Ops whose work has been done where they were used.
  llvm::SetVector<Operation *> replaced;
};

struct ExpandArithmetic : impl::ExpandArithmeticBase<ExpandArithmetic> {
  using ExpandArithmeticBase::ExpandArithmeticBase;

  void runOnOperation() override {
    Machine machine = Machine::forTarget(getPlannedTarget(getOperation()));
    for (auto function : getOperation().getOps<LLVM::LLVMFuncOp>()) {
      if (function.isExternal())
        continue;
      Expander expander(function, machine, vectorMath);
      function.walk([&](Operation *op) {
        if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
          expander.expand(op);
      });
      expander.eraseReplaced();
    }
  }
};

} // namespace
} // namespace ridge::cpu
