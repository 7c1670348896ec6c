#include "autotune/roofline/Domain.h"

#include <gtest/gtest.h>

namespace ridge::autotune {
namespace {

using Point = std::array<int64_t, 3>;

/// An expression, and the same function in plain C++.
struct Formula {
  Expression expression;
  std::function<int64_t(Point)> evaluate;
};

class RandomFormulas {
public:
  RandomFormulas(unsigned seed, Point sizes) : random(seed), sizes(sizes) {}

  Formula condition(int depth) {
    if (depth > 0 && draw(0, 2) == 0) {
      Formula a = condition(depth - 1), b = condition(depth - 1);
      switch (draw(0, 2)) {
      case 0:
        return combine(&ExpressionBuilder::both, a, b, std::logical_and());
      case 1:
        return combine(&ExpressionBuilder::either, a, b, std::logical_or());
      default:
        return combine(&ExpressionBuilder::differ, a, b, std::not_equal_to());
      }
    }
    Formula a = value(depth), b = value(depth - 1);
    return draw(0, 3) ? combine(&ExpressionBuilder::less, a, b, std::less())
                      : combine(&ExpressionBuilder::equal, a, b, std::equal_to());
  }

private:
  int draw(int min, int max) { return std::uniform_int_distribution(min, max)(random); }

  Formula constant(int64_t number) {
    return {builder.constant(number), [=](Point) { return number; }};
  }

  template <typename Function>
  Formula combine(Expression (ExpressionBuilder::*make)(Expression, Expression), const Formula &a,
                  const Formula &b, Function function) {
    return {(builder.*make)(a.expression, b.expression),
            [=](Point point) -> int64_t { return function(a.evaluate(point), b.evaluate(point)); }};
  }

  Formula value(int depth) {
    if (depth <= 0) {
      unsigned axis = draw(0, 3);
      if (axis == 3)
        return constant(draw(-30, 30));
      return {builder.coordinate({Coordinate::Kind::Program, axis}, sizes[axis]),
              [=](Point point) { return point[axis]; }};
    }
    Formula a = value(depth - 1), b = value(draw(0, depth - 1));
    Formula factor = constant(draw(1, 9) * (draw(0, 4) ? 1 : -1));
    using Builder = ExpressionBuilder;
    switch (draw(0, 11)) {
    case 0:
      return combine(&Builder::sub, a, b, std::minus());
    case 1:
      return combine(&Builder::mul, a, b, std::multiplies());
    case 2:
      return combine(&Builder::mul, a, factor, std::multiplies());
    case 3:
      return combine(&Builder::truncDiv, a, factor, std::divides());
    case 4:
      return combine(&Builder::truncRem, a, factor, std::modulus());
    case 5:
      return combine(&Builder::min, a, b, std::ranges::min);
    case 6:
      return combine(&Builder::max, a, b, std::ranges::max);
    case 7:
      return combine(&Builder::bitAnd, a, factor, std::bit_and());
    case 8:
      return combine(&Builder::bitXor, a, b, std::bit_xor());
    case 9:
      return {builder.asSigned(builder.scale(a.expression, 9), 8),
              [=](Point point) { return static_cast<int8_t>(a.evaluate(point) * 9); }};
    default:
      return combine(&Builder::add, a, b, std::plus());
    }
  }

  ExpressionBuilder builder;
  std::mt19937 random;
  Point sizes;
};

Domain makeBox(Point sizes) {
  Domain domain = {{Piece()}};
  for (unsigned axis = 0; axis < sizes.size(); ++axis)
    domain.extend({Coordinate::Kind::Program, axis}, sizes[axis]);
  return domain;
}

TEST(Domain, CountsEncloseEnumerationAndMostAreExact) {
  constexpr int kTrials = 1500;
  int exact = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    Point sizes = {1 + trial % 37, 1 + trial % 11, 1 + trial % 4};
    RandomFormulas formulas(trial, sizes);
    Formula condition = formulas.condition(3);
    int truth = 0;
    for (int64_t i = 0; i < sizes[0] * sizes[1] * sizes[2]; ++i)
      truth += condition.evaluate({i % sizes[0], i / sizes[0] % sizes[1], i / sizes[0] / sizes[1]});

    Count count = Partitioner().filter(makeBox(sizes), condition.expression).count();
    ASSERT_LE(count.low, truth) << trial;
    ASSERT_GE(count.high, truth) << trial;
    exact += count.isExact();
  }
  EXPECT_GT(exact, 0.95 * kTrials);
}

TEST(Domain, ALongDiagonalGivesANarrowRange) {
  constexpr int64_t kSide = 1'000'000;
  ExpressionBuilder builder;
  Expression isBelow = builder.less(builder.coordinate({Coordinate::Kind::Program, 0}, kSide),
                                    builder.coordinate({Coordinate::Kind::Program, 1}, kSide));
  Count count = Partitioner().filter(makeBox({kSide, kSide, 1}), isBelow).count();
  double truth = kSide * (kSide - 1) / 2.0;
  EXPECT_LE(count.low, truth);
  EXPECT_GE(count.high, truth);
  EXPECT_LT(count.high - count.low, 0.03 * truth);
  EXPECT_NEAR(count.expected, truth, 0.002 * truth);
}

} // namespace
} // namespace ridge::autotune
