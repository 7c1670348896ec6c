// Integer expressions over the coordinates of a launch. Arguments are numbers, or else symbols.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/FoldingSet.h"
#include "llvm/Support/Allocator.h"

#include <array>
#include <cstdint>

namespace ridge::autotune {

class IndexArray;

/// Says where in a launch something happens: in which program, on which iteration of each enclosing
/// loop, and at which index of a tile. Each counts from zero. The later kinds are the symbols of
/// expressions that serve for any launch.
struct Coordinate {
  enum class Kind : uint8_t { Program, Iteration, Index, Argument, GridSize, Unknown };

  Kind kind = Kind::Program;
  /// The axis of the grid or of the tile, the number of loops around the loop, or the argument's.
  unsigned number = 0;

  bool operator==(const Coordinate &) const = default;
};

/// Both ends are included.
struct Interval {
  int64_t min = INT64_MIN;
  int64_t max = INT64_MAX;

  /// The values of an integer type; an i1 is 0 or 1.
  static Interval ofType(unsigned bits);
  bool contains(Interval other) const { return min <= other.min && other.max <= max; }
};

/// Integers here never wrap, and a truth value is 0 or 1. Equal expressions are one node.
struct ExpressionNode : llvm::FoldingSetNode {
  enum class Kind : uint8_t {
    Constant,
    Coordinate,
    /// An element of `array`, whose position is the operand. With no array, a value that cannot be
    /// known before the launch, and the operand is a guess at it.
    Data,
    Undefined,
    Add,
    Mul,
    FloorDiv,
    FloorMod,
    Min,
    Max,
    Less,
    And,
    Or,
    Not,
    Select,
    BitAnd,
    BitOr,
    BitXor,
    PowerOfTwo,
  };

  Kind kind = Kind::Constant;
  std::array<const ExpressionNode *, 3> operands = {};
  Coordinate coordinate;
  const IndexArray *array = nullptr;
  /// Holds every value that the expression takes.
  Interval range;

  /// Dense, for tables.
  unsigned id = 0;
  /// The length of its longest chain of operands.
  unsigned height = 0;
  /// Whether it uses a value that cannot be known before the launch.
  bool usesData = false;
  bool usesProgram = false;
  bool usesUnknown = false;
  /// A bit for each axis of the tile whose index it uses.
  unsigned indexAxes = 0;
  /// One more than the number of the innermost iteration that it uses; 0 if it uses none.
  unsigned loopDepth = 0;

  bool isConstant() const { return kind == Kind::Constant; }
  bool is(int64_t value) const { return isConstant() && range.min == value; }

  // NOLINTNEXTLINE(readability-identifier-naming): the name is FoldingSet's.
  void Profile(llvm::FoldingSetNodeID &key) const;
};

using Expression = const ExpressionNode *;

/// Makes and owns expressions, folding what their ranges decide.
class ExpressionBuilder {
public:
  Expression constant(int64_t value);
  /// Takes the values from 0 to `count - 1`.
  Expression coordinate(Coordinate coordinate, int64_t count);
  Expression symbol(Coordinate name, Interval range);
  Expression data(Expression guess, Interval range);
  /// It has no value at a position outside `array`, which must outlive it.
  Expression element(const IndexArray &array, Expression position);
  /// Has no value anywhere.
  Expression undefined(Interval range);

  Expression add(Expression a, Expression b);
  Expression sub(Expression a, Expression b) { return add(a, scale(b, -1)); }
  Expression mul(Expression a, Expression b);
  Expression scale(Expression a, int64_t factor) { return mul(a, constant(factor)); }
  Expression floorDiv(Expression a, Expression b);
  Expression floorMod(Expression a, Expression b);
  Expression ceilDiv(Expression a, Expression b) { return scale(floorDiv(scale(a, -1), b), -1); }
  /// These round towards zero, as C does.
  Expression truncDiv(Expression a, Expression b);
  Expression truncRem(Expression a, Expression b);
  Expression min(Expression a, Expression b);
  Expression max(Expression a, Expression b);

  Expression less(Expression a, Expression b) { return less(a, b, 0); }
  /// Stays a comparison even where the ranges decide it.
  Expression lessUnfolded(Expression a, Expression b) { return make(Kind::Less, {a, b}, {0, 1}); }
  Expression equal(Expression a, Expression b) { return negate(either(less(a, b), less(b, a))); }
  Expression both(Expression a, Expression b);
  Expression either(Expression a, Expression b);
  Expression negate(Expression a);
  Expression differ(Expression a, Expression b);
  Expression select(Expression condition, Expression a, Expression b);

  Expression bitAnd(Expression a, Expression b);
  Expression bitOr(Expression a, Expression b);
  Expression bitXor(Expression a, Expression b);
  Expression powerOfTwo(Expression exponent);

  /// The operation of `node`, which is no leaf, on other operands.
  Expression rebuild(Expression node, Expression a, Expression b, Expression c);

  /// What the low `bits` of `a` mean as a signed or an unsigned integer.
  Expression asSigned(Expression a, unsigned bits);
  Expression asUnsigned(Expression a, unsigned bits);

private:
  using Kind = ExpressionNode::Kind;

  Expression make(Kind kind, llvm::ArrayRef<Expression> operands, Interval range,
                  Coordinate coordinate = {}, const IndexArray *array = nullptr);
  Expression less(Expression a, Expression b, unsigned depth);
  Expression signsDiffer(Expression a, Expression b);

  llvm::BumpPtrAllocator allocator;
  llvm::FoldingSet<ExpressionNode> nodes;
};

} // namespace ridge::autotune
