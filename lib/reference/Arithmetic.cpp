#include "lib/reference/Arithmetic.h"

#include "dialect/ridge/Ops.h"

#include "llvm/ADT/APSInt.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace ridge::reference {

using Operands = llvm::ArrayRef<SharedTile>;

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

static uint64_t divideSigned(Integer a, Integer b) {
  if (b.s == -1)
    return -a.u;
  return b.s == 0 ? 0 : a.s / b.s;
}

static int64_t remainderSigned(Integer a, Integer b) {
  return b.s == 0 || b.s == -1 ? 0 : a.s % b.s;
}

/// Which way the exact quotient lies from the truncated one: -1, 0 or 1.
static int getTruncationSide(Integer a, Integer b) {
  if (remainderSigned(a, b) == 0)
    return 0;
  return (a.s < 0) == (b.s < 0) ? 1 : -1;
}

IntegerRule findIntegerRule(StringRef name) {
#define RULE(expression) [](Integer a, Integer b) -> uint64_t { return expression; }
  static const llvm::StringMap<IntegerRule> kRules = {
      {"arith.addi", RULE(a.u + b.u)},
      {"arith.subi", RULE(a.u - b.u)},
      {"arith.muli", RULE(a.u * b.u)},
      {"arith.divsi", divideSigned},
      {"arith.divui", RULE(b.u ? a.u / b.u : 0)},
      {"arith.remsi", RULE(remainderSigned(a, b))},
      {"arith.remui", RULE(b.u ? a.u % b.u : 0)},
      {"arith.ceildivsi", RULE(divideSigned(a, b) + (getTruncationSide(a, b) > 0))},
      {"arith.floordivsi", RULE(divideSigned(a, b) - (getTruncationSide(a, b) < 0))},
      {"arith.ceildivui", RULE(b.u ? a.u / b.u + (a.u % b.u != 0) : 0)},
      {"arith.andi", RULE(a.u & b.u)},
      {"arith.ori", RULE(a.u | b.u)},
      {"arith.xori", RULE(a.u ^ b.u)},
      {"arith.shli", RULE(b.u < a.width ? a.u << b.u : 0)},
      {"arith.shrui", RULE(b.u < a.width ? a.u >> b.u : 0)},
      {"arith.shrsi", RULE(a.s >> std::min<uint64_t>(b.u, 63))},
      {"arith.maxsi", RULE(std::max(a.s, b.s))},
      {"arith.minsi", RULE(std::min(a.s, b.s))},
      {"arith.maxui", RULE(std::max(a.u, b.u))},
      {"arith.minui", RULE(std::min(a.u, b.u))},
      {"arith.extsi", RULE(a.s)},
      {"arith.extui", RULE(a.u)},
      {"arith.trunci", RULE(a.u)},
      {"arith.bitcast", RULE(a.u)},
      {"math.absi", RULE(a.s < 0 ? -a.u : a.u)},
      {"math.ctlz", RULE(a.width - std::bit_width(a.u))},
      {"math.cttz", RULE(a.u ? std::countr_zero(a.u) : a.width)},
      {"math.ctpop", RULE(std::popcount(a.u))},
      // These touch only the sign bit, so a NaN keeps its payload.
      {"arith.negf", RULE(a.u ^ 1ULL << (a.width - 1))},
      {"math.absf", RULE(a.u & ~(1ULL << (a.width - 1)))},
      {"math.copysign", RULE((a.s < 0) == (b.s < 0) ? a.u : a.u ^ 1ULL << (a.width - 1))},
      {"ridge.assume", RULE(a.u)},
      {"ridge.ptr_cast", RULE(a.u)},
  };
#undef RULE
  return kRules.lookup(name);
}

template <typename Rule>
static Lanes mapIntegers(Operation *op, Operands operands, Rule rule) {
  unsigned width = getLaneWidth(op->getOperand(0).getType());
  auto mask = llvm::maskTrailingOnes<uint64_t>(getLaneWidth(op->getResult(0).getType()));
  return mapLanes(
      [=](uint64_t a, uint64_t b) { return rule(Integer(a, width), Integer(b, width)) & mask; },
      operands.front()->lanes, operands.back()->lanes);
}

static bool compare(arith::CmpIPredicate predicate, Integer a, Integer b) {
  using enum arith::CmpIPredicate;
  auto isAnyOf = [=](auto... accepting) { return ((predicate == accepting) || ...); };
  if (a.u == b.u)
    return isAnyOf(eq, sle, sge, ule, uge);
  return predicate == ne || (a.s < b.s ? isAnyOf(slt, sle) : isAnyOf(sgt, sge)) ||
         (a.u < b.u ? isAnyOf(ult, ule) : isAnyOf(ugt, uge));
}

static Lanes addToPointers(AddPtrOp op, Operands operands) {
  unsigned width = getLaneWidth(op.getOffset().getType());
  uint64_t bytes = getPointeeBytes(op.getType());
  return mapLanes(
      [=](uint64_t address, uint64_t offset) { return address + Integer(offset, width).s * bytes; },
      operands[0]->lanes, operands[1]->lanes);
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

/// The lesser of two numbers, with -0 below +0, or NaN if either is NaN.
static double minimum(double a, double b) {
  if (std::isunordered(a, b))
    return a + b;
  return a < b || (a == b && std::signbit(a)) ? a : b;
}

static double minimumOfNumbers(double a, double b) {
  return std::isunordered(a, b) ? std::fmin(a, b) : minimum(a, b);
}

/// A unary op gets its operand twice. Results are rounded to their type afterwards.
using FloatRule = double (*)(double, double);

static FloatRule findFloatRule(StringRef name) {
#define RULE(expression) [](double a, double b) -> double { return expression; }
  static const llvm::StringMap<FloatRule> kRules = {
      {"arith.addf", RULE(a + b)},
      {"arith.subf", RULE(a - b)},
      {"arith.mulf", RULE(a * b)},
      {"arith.divf", RULE(a / b)},
      {"arith.remf", RULE(std::fmod(a, b))},
      {"arith.minimumf", minimum},
      {"arith.maximumf", RULE(-minimum(-a, -b))},
      {"arith.minnumf", minimumOfNumbers},
      {"arith.maxnumf", RULE(-minimumOfNumbers(-a, -b))},
      {"arith.extf", RULE(a)},
      {"math.acos", RULE(std::acos(a))},
      {"math.acosh", RULE(std::acosh(a))},
      {"math.asin", RULE(std::asin(a))},
      {"math.asinh", RULE(std::asinh(a))},
      {"math.atan", RULE(std::atan(a))},
      {"math.atan2", RULE(std::atan2(a, b))},
      {"math.atanh", RULE(std::atanh(a))},
      {"math.cbrt", RULE(std::cbrt(a))},
      {"math.ceil", RULE(std::ceil(a))},
      {"math.cos", RULE(std::cos(a))},
      {"math.cosh", RULE(std::cosh(a))},
      {"math.erf", RULE(std::erf(a))},
      {"math.erfc", RULE(std::erfc(a))},
      {"math.exp", RULE(std::exp(a))},
      {"math.exp2", RULE(std::exp2(a))},
      {"math.expm1", RULE(std::expm1(a))},
      {"math.floor", RULE(std::floor(a))},
      {"math.log", RULE(std::log(a))},
      {"math.log10", RULE(std::log10(a))},
      {"math.log1p", RULE(std::log1p(a))},
      {"math.log2", RULE(std::log2(a))},
      {"math.powf", RULE(std::pow(a, b))},
      {"math.round", RULE(std::round(a))},
      {"math.roundeven", RULE(std::nearbyint(a))},
      {"math.rsqrt", RULE(1 / std::sqrt(a))},
      {"math.sin", RULE(std::sin(a))},
      {"math.sinh", RULE(std::sinh(a))},
      {"math.sqrt", RULE(std::sqrt(a))},
      {"math.tan", RULE(std::tan(a))},
      {"math.tanh", RULE(std::tanh(a))},
      {"math.trunc", RULE(std::trunc(a))},
  };
#undef RULE
  return kRules.lookup(name);
}

/// Applies `rule`, which returns a result's bits, to the values of float operands.
template <typename Rule, typename... Inputs>
static Lanes mapDecoded(Operation *op, Rule rule, const Inputs &...inputs) {
  FloatFormat format(op->getOperand(0).getType());
  return mapLanes([=](auto... bits) -> uint64_t { return rule(format.decode(bits)...); },
                  inputs->lanes...);
}

template <typename Rule, typename... Inputs>
static Lanes mapFloats(Operation *op, Rule rule, const Inputs &...inputs) {
  FloatFormat format(op->getResult(0).getType());
  return mapDecoded(op, [=](auto... values) { return format.encode(rule(values...)); }, inputs...);
}

static bool compare(arith::CmpFPredicate predicate, double a, double b) {
  using enum arith::CmpFPredicate;
  auto isAnyOf = [=](auto... accepting) { return ((predicate == accepting) || ...); };
  if (a < b)
    return isAnyOf(OLT, OLE, ONE, ORD, ULT, ULE, UNE, AlwaysTrue);
  if (a > b)
    return isAnyOf(OGT, OGE, ONE, ORD, UGT, UGE, UNE, AlwaysTrue);
  if (a == b)
    return isAnyOf(OEQ, OLE, OGE, ORD, UEQ, ULE, UGE, AlwaysTrue);
  return isAnyOf(UEQ, ULT, ULE, UGT, UGE, UNE, UNO, AlwaysTrue);
}

static Lanes fuseMultiplyAdd(math::FmaOp op, Operands operands) {
  bool isSingle = getElementTypeOrSelf(op.getType()).isF32();
  auto rule = [=](double a, double b, double c) {
    return isSingle ? std::fmaf(a, b, c) : std::fma(a, b, c);
  };
  return mapFloats(op, rule, operands[0], operands[1], operands[2]);
}

//===----------------------------------------------------------------------===//
// Casts
//===----------------------------------------------------------------------===//

static Lanes convertToFloat(Operation *op, Operands operands, bool isSigned) {
  FloatFormat format(op->getResult(0).getType());
  return mapIntegers(op, operands, [=](Integer a, Integer) {
    bool isNegative = isSigned && a.s < 0;
    return format.encodeInteger(isNegative, isNegative ? -static_cast<uint64_t>(a.s) : a.u);
  });
}

static Lanes convertToInteger(Operation *op, Operands operands, bool isSigned) {
  unsigned width = getLaneWidth(op->getResult(0).getType());
  auto truncate = [=](double value) {
    llvm::APSInt integer(width, !isSigned);
    bool isExact = false;
    APFloat(value).convertToInteger(integer, APFloat::rmTowardZero, &isExact);
    return integer.getZExtValue();
  };
  return mapDecoded(op, truncate, operands[0]);
}

//===----------------------------------------------------------------------===//
// Dispatch
//===----------------------------------------------------------------------===//

Lanes evaluateElementwise(Operation *op, Operands operands) {
  StringRef name = op->getName().getStringRef();
  if (IntegerRule rule = findIntegerRule(name))
    return mapIntegers(op, operands, rule);
  if (FloatRule rule = findFloatRule(name))
    return mapFloats(op, rule, operands.front(), operands.back());
  return llvm::TypeSwitch<Operation *, Lanes>(op)
      .Case([&](AddPtrOp add) { return addToPointers(add, operands); })
      .Case([&](arith::CmpIOp test) {
        return mapIntegers(op, operands, [predicate = test.getPredicate()](Integer a, Integer b) {
          return uint64_t{compare(predicate, a, b)};
        });
      })
      .Case([&](arith::CmpFOp test) {
        auto rule = [predicate = test.getPredicate()](double a, double b) {
          return compare(predicate, a, b);
        };
        return mapDecoded(op, rule, operands[0], operands[1]);
      })
      .Case([&](arith::SelectOp) {
        return mapLanes(
            [](uint64_t condition, uint64_t a, uint64_t b) { return condition ? a : b; },
            operands[0]->lanes, operands[1]->lanes, operands[2]->lanes);
      })
      .Case([&](arith::TruncFOp cast) {
        return cast.getRoundingmode() ? Lanes() : mapFloats(op, std::identity(), operands[0]);
      })
      .Case([&](arith::SIToFPOp) { return convertToFloat(op, operands, /*isSigned=*/true); })
      .Case([&](arith::UIToFPOp) { return convertToFloat(op, operands, /*isSigned=*/false); })
      .Case([&](arith::FPToSIOp) { return convertToInteger(op, operands, /*isSigned=*/true); })
      .Case([&](arith::FPToUIOp) { return convertToInteger(op, operands, /*isSigned=*/false); })
      .Case([&](math::FmaOp fma) { return fuseMultiplyAdd(fma, operands); })
      .Default([](Operation *) { return Lanes(); });
}

} // namespace ridge::reference
