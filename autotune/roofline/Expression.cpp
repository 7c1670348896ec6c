#include "autotune/roofline/Expression.h"

#include "autotune/roofline/IndexArrays.h"

#include "llvm/Support/MathExtras.h"

namespace ridge::autotune {

using Wide = __int128;

/// How many nested minima and maxima a comparison is spread over.
static constexpr unsigned kMaxSpreadDepth = 4;
static constexpr Interval kTruthValues = {0, 1};

Interval Interval::ofType(unsigned bits) {
  return bits == 1 ? kTruthValues : Interval{llvm::minIntN(bits), llvm::maxIntN(bits)};
}

/// The smallest interval around `values`, or every integer if one of them overflows.
static Interval enclose(std::initializer_list<Wide> values) {
  auto [min, max] = std::minmax(values);
  if (min < INT64_MIN || max > INT64_MAX)
    return {};
  return {static_cast<int64_t>(min), static_cast<int64_t>(max)};
}

void ExpressionNode::Profile(llvm::FoldingSetNodeID &key) const {
  key.AddInteger(coordinate.number << 16 | llvm::to_underlying(coordinate.kind) << 8 |
                 llvm::to_underlying(kind));
  key.AddInteger(range.min);
  key.AddInteger(range.max);
  if (array)
    key.AddPointer(array);
  for (Expression operand : operands)
    key.AddInteger(operand ? operand->id : ~0U);
}

Expression ExpressionBuilder::make(Kind kind, llvm::ArrayRef<Expression> operands, Interval range,
                                   Coordinate coordinate, const IndexArray *array) {
  if (range.min == range.max && kind != Kind::Constant)
    return constant(range.min);

  ExpressionNode node;
  node.kind = kind;
  node.coordinate = coordinate;
  node.array = array;
  node.range = range;
  llvm::copy(operands, node.operands.begin());
  llvm::FoldingSetNodeID key;
  node.Profile(key);
  void *position = nullptr;
  if (Expression existing = nodes.FindNodeOrInsertPos(key, position))
    return existing;

  node.id = nodes.size();
  node.usesData = kind == Kind::Data && !array;
  node.usesProgram = kind == Kind::Coordinate && coordinate.kind == Coordinate::Kind::Program;
  if (kind == Kind::Coordinate && coordinate.kind == Coordinate::Kind::Iteration)
    node.loopDepth = coordinate.number + 1;
  if (kind == Kind::Coordinate && coordinate.kind == Coordinate::Kind::Index)
    node.indexAxes = 1U << coordinate.number;
  node.usesUnknown = kind == Kind::Coordinate && coordinate.kind == Coordinate::Kind::Unknown;
  for (Expression operand : operands) {
    node.height = std::max(node.height, operand->height + 1);
    node.usesUnknown |= operand->usesUnknown;
    node.indexAxes |= operand->indexAxes;
    node.usesData |= operand->usesData;
    node.usesProgram |= operand->usesProgram;
    node.loopDepth = std::max(node.loopDepth, operand->loopDepth);
  }
  auto *stored = new (allocator) ExpressionNode(node);
  nodes.InsertNode(stored, position);
  return stored;
}

Expression ExpressionBuilder::constant(int64_t value) {
  return make(Kind::Constant, {}, {value, value});
}

Expression ExpressionBuilder::coordinate(Coordinate coordinate, int64_t count) {
  return make(Kind::Coordinate, {}, {0, std::max<int64_t>(count, 1) - 1}, coordinate);
}

Expression ExpressionBuilder::symbol(Coordinate name, Interval range) {
  return make(Kind::Coordinate, {}, range, name);
}

Expression ExpressionBuilder::rebuild(Expression node, Expression a, Expression b, Expression c) {
  switch (node->kind) {
  case Kind::Constant:
  case Kind::Coordinate:
  case Kind::Undefined:
    break;
  case Kind::Data:
    return make(Kind::Data, {a}, node->range, {}, node->array);
  case Kind::Add:
    return add(a, b);
  case Kind::Mul:
    return mul(a, b);
  case Kind::FloorDiv:
    return floorDiv(a, b);
  case Kind::FloorMod:
    return floorMod(a, b);
  case Kind::Min:
    return min(a, b);
  case Kind::Max:
    return max(a, b);
  case Kind::Less:
    return less(a, b);
  case Kind::And:
    return both(a, b);
  case Kind::Or:
    return either(a, b);
  case Kind::Not:
    return negate(a);
  case Kind::Select:
    return select(a, b, c);
  case Kind::BitAnd:
    return bitAnd(a, b);
  case Kind::BitOr:
    return bitOr(a, b);
  case Kind::BitXor:
    return bitXor(a, b);
  case Kind::PowerOfTwo:
    return powerOfTwo(a);
  }
  llvm_unreachable("a leaf has no operands");
}

Expression ExpressionBuilder::data(Expression guess, Interval range) {
  return make(Kind::Data, {guess}, range);
}

Expression ExpressionBuilder::element(const IndexArray &array, Expression position) {
  if (!position->isConstant())
    return make(Kind::Data, {position}, array.getRange(), {}, &array);
  std::optional<Column> element = array.gather(1, [&](size_t) { return position->range.min; });
  return element ? constant(element->min) : undefined(array.getRange());
}

Expression ExpressionBuilder::undefined(Interval range) { return make(Kind::Undefined, {}, range); }

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Expression ExpressionBuilder::add(Expression a, Expression b) {
  if (a->is(0) || b->is(0))
    return a->is(0) ? b : a;
  return make(Kind::Add, {a, b},
              enclose({Wide(a->range.min) + b->range.min, Wide(a->range.max) + b->range.max}));
}

Expression ExpressionBuilder::mul(Expression a, Expression b) {
  if (a->is(1) || b->is(1))
    return a->is(1) ? b : a;
  Wide min = a->range.min, max = a->range.max;
  return make(
      Kind::Mul, {a, b},
      enclose({min * b->range.min, min * b->range.max, max * b->range.min, max * b->range.max}));
}

Expression ExpressionBuilder::floorDiv(Expression a, Expression b) {
  if (b->is(1))
    return a;
  Wide min = a->range.min, max = a->range.max;
  Interval range = enclose({min, max, -min, -max});
  if (b->range.min > 0) {
    auto divide = [](int64_t x, int64_t y) -> Wide { return llvm::divideFloorSigned(x, y); };
    range = enclose({divide(min, b->range.min), divide(min, b->range.max),
                     divide(max, b->range.min), divide(max, b->range.max)});
  }
  return make(Kind::FloorDiv, {a, b}, range);
}

Expression ExpressionBuilder::floorMod(Expression a, Expression b) {
  if (a->range.min >= 0 && a->range.max < b->range.min)
    return a;
  if (a->isConstant() && b->isConstant() && b->range.min > 0)
    return constant(llvm::mod(a->range.min, b->range.min));
  Interval range = enclose(
      {std::min<Wide>(0, Wide(b->range.min) + 1), std::max<Wide>(0, Wide(b->range.max) - 1)});
  return make(Kind::FloorMod, {a, b}, range);
}

Expression ExpressionBuilder::signsDiffer(Expression a, Expression b) {
  return differ(less(a, constant(0)), less(b, constant(0)));
}

Expression ExpressionBuilder::truncDiv(Expression a, Expression b) {
  return select(signsDiffer(a, b), ceilDiv(a, b), floorDiv(a, b));
}

Expression ExpressionBuilder::truncRem(Expression a, Expression b) {
  return select(signsDiffer(a, b), scale(floorMod(scale(a, -1), b), -1), floorMod(a, b));
}

Expression ExpressionBuilder::min(Expression a, Expression b) {
  if (a->range.max <= b->range.min)
    return a;
  if (b->range.max <= a->range.min)
    return b;
  return make(Kind::Min, {a, b},
              {std::min(a->range.min, b->range.min), std::min(a->range.max, b->range.max)});
}

Expression ExpressionBuilder::max(Expression a, Expression b) {
  if (a->range.max <= b->range.min)
    return b;
  if (b->range.max <= a->range.min)
    return a;
  return make(Kind::Max, {a, b},
              {std::max(a->range.min, b->range.min), std::max(a->range.max, b->range.max)});
}

//===----------------------------------------------------------------------===//
// Logic
//===----------------------------------------------------------------------===//

Expression ExpressionBuilder::less(Expression a, Expression b, unsigned depth) {
  if (a->range.max < b->range.min || a->range.min >= b->range.max)
    return constant(a->range.max < b->range.min);

  // `i < min(x, y)` becomes `i < x and i < y`, so that x still counts when y depends on data.
  if (depth < kMaxSpreadDepth && (b->kind == Kind::Min || b->kind == Kind::Max)) {
    Expression first = less(a, b->operands[0], depth + 1);
    Expression second = less(a, b->operands[1], depth + 1);
    return b->kind == Kind::Min ? both(first, second) : either(first, second);
  }
  if (depth < kMaxSpreadDepth && (a->kind == Kind::Min || a->kind == Kind::Max)) {
    Expression first = less(a->operands[0], b, depth + 1);
    Expression second = less(a->operands[1], b, depth + 1);
    return a->kind == Kind::Max ? both(first, second) : either(first, second);
  }
  return make(Kind::Less, {a, b}, kTruthValues);
}

Expression ExpressionBuilder::both(Expression a, Expression b) {
  if (a == b || a->is(0) || b->is(1))
    return a;
  if (a->is(1) || b->is(0))
    return b;
  // Chains of elementwise ops combine the same mask many times, so avoid repeating it.
  if (a->kind == Kind::And && llvm::is_contained(a->operands, b))
    return a;
  if (b->kind == Kind::And && llvm::is_contained(b->operands, a))
    return b;
  return make(Kind::And, {a, b}, kTruthValues);
}

Expression ExpressionBuilder::either(Expression a, Expression b) {
  if (a == b || a->is(1) || b->is(0))
    return a;
  if (a->is(0) || b->is(1))
    return b;
  return make(Kind::Or, {a, b}, kTruthValues);
}

Expression ExpressionBuilder::negate(Expression a) {
  if (a->kind == Kind::Not)
    return a->operands[0];
  return make(Kind::Not, {a}, {1 - a->range.max, 1 - a->range.min});
}

Expression ExpressionBuilder::differ(Expression a, Expression b) {
  return either(both(a, negate(b)), both(negate(a), b));
}

Expression ExpressionBuilder::select(Expression condition, Expression a, Expression b) {
  if (condition->isConstant() || a == b)
    return condition->is(0) ? b : a;
  return make(Kind::Select, {condition, a, b},
              {std::min(a->range.min, b->range.min), std::max(a->range.max, b->range.max)});
}

//===----------------------------------------------------------------------===//
// Bits
//===----------------------------------------------------------------------===//

/// Holds the result of any bitwise operation on values from `a` and `b`.
static Interval getBitwiseRange(Interval a, Interval b) {
  uint64_t magnitudes = 0;
  for (int64_t end : {a.min, a.max, b.min, b.max})
    magnitudes |= end < 0 ? ~end : end;
  int64_t max = llvm::maskTrailingOnes<uint64_t>(std::bit_width(magnitudes));
  return {a.min < 0 || b.min < 0 ? ~max : 0, max};
}

Expression ExpressionBuilder::bitAnd(Expression a, Expression b) {
  if (a->isConstant())
    std::swap(a, b);
  if (a->isConstant())
    return constant(a->range.min & b->range.min);
  if (int64_t mask = b->range.min; b->isConstant() && mask != INT64_MAX && mask != INT64_MIN) {
    if (mask > 0 && llvm::isMask_64(mask))
      return floorMod(a, constant(mask + 1));
    if (mask < 0 && llvm::isPowerOf2_64(-mask))
      return scale(floorDiv(a, constant(-mask)), -mask);
  }
  return make(Kind::BitAnd, {a, b}, getBitwiseRange(a->range, b->range));
}

Expression ExpressionBuilder::bitOr(Expression a, Expression b) {
  if (a->isConstant() && b->isConstant())
    return constant(a->range.min | b->range.min);
  return make(Kind::BitOr, {a, b}, getBitwiseRange(a->range, b->range));
}

Expression ExpressionBuilder::bitXor(Expression a, Expression b) {
  if (a->isConstant() && b->isConstant())
    return constant(a->range.min ^ b->range.min);
  return make(Kind::BitXor, {a, b}, getBitwiseRange(a->range, b->range));
}

Expression ExpressionBuilder::powerOfTwo(Expression exponent) {
  if (!Interval{0, 62}.contains(exponent->range))
    return make(Kind::PowerOfTwo, {exponent}, {1, INT64_MAX});
  return make(Kind::PowerOfTwo, {exponent},
              {int64_t{1} << exponent->range.min, int64_t{1} << exponent->range.max});
}

Expression ExpressionBuilder::asSigned(Expression a, unsigned bits) {
  if (bits == 1)
    return scale(a, -1);
  if (Interval::ofType(bits).contains(a->range))
    return a;
  Expression half = constant(int64_t{1} << (bits - 1));
  return sub(asUnsigned(add(a, half), bits), half);
}

Expression ExpressionBuilder::asUnsigned(Expression a, unsigned bits) {
  if (bits < 64)
    return floorMod(a, constant(int64_t{1} << bits));
  // Expressions are signed 64-bit integers, so they cannot hold unsigned values of 2^63 or more.
  return select(less(a, constant(0)), data(constant(INT64_MAX), {}), a);
}

} // namespace ridge::autotune
