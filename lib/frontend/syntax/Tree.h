// The syntax tree of the part of Python that kernels are written in.

#pragma once

#include "lib/core/Constant.h"
#include "lib/frontend/syntax/Source.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringMap.h"

#include <deque>

namespace ridge::frontend {

// clang-format off
enum class Operator : uint8_t {
  Add, Subtract, Multiply, Divide, FloorDivide, Modulo, Power, MatrixMultiply,
  ShiftLeft, ShiftRight, BitAnd, BitOr, BitXor,
  Less, LessEqual, Greater, GreaterEqual, Equal, NotEqual, Is, IsNot, In, NotIn,
  And, Or, Not, Negate, Plus, Invert,
};
// clang-format on

llvm::StringRef spelling(Operator op);
/// The operator from `first` to `last` that is spelt as `text`.
std::optional<Operator> findOperator(llvm::StringRef text, Operator first, Operator last);
/// `<` and its five siblings.
inline bool isComparison(Operator op) { return op >= Operator::Less && op <= Operator::NotEqual; }

struct Node {
  /// Each kind lists its children; those with a `?` may be null.
  enum class Kind : uint8_t {
    Literal,         // none; has `literal`
    FormattedString, // literals and fields
    Field,           // value; has its format as `text`
    Name,            // none; has `text` and `slot`
    Attribute,       // object; has `text`
    Subscript,       // object, index
    Slice,           // start?, stop?, step?
    Tuple,           // the items; lists are tuples too
    Dictionary,      // a tuple of key and value for each entry
    Starred,         // operand
    Comprehension,   // item, target, sequence, condition?
    Call,            // callee, then the arguments
    Keyword,         // value; has `text`
    Unary,           // operand; has `op`
    Binary,          // left, right; has `op`
    Logical,         // left, right; has `op`
    Conditional,     // condition, value if true, value if false
    Saved,           // the middle of a chained comparison, in its first link; has `slot`
    Recalled,        // none; the same `slot` in the next link

    Block,           // the statements
    Assign,          // value, then the targets; `:=` is one within an expression
    AnnotatedAssign, // value, target, annotation
    If,              // condition, block, block
    For,             // sequence, target, block
    While,           // condition, block
    Return,          // value?
    Assert,          // condition, message?

    /// Valid Python that no kernel may run; `text` says so. It is harmless in dead code.
    Unsupported,
  };

  const Node &operator[](size_t index) const { return *children[index]; }

  Kind kind;
  Position position;
  llvm::SmallVector<const Node *, 3> children;
  Operator op = Operator::Add;
  /// Numbers the distinct names of one tree.
  unsigned slot = 0;
  unsigned height = 1;
  llvm::StringRef text;
  Constant literal;
};

/// Owns nodes, and numbers their names. The text in them belongs to the `Source`.
struct Tree {
  std::deque<Node> nodes;
  llvm::StringMap<unsigned> slots;
  std::vector<llvm::StringRef> names;
};

/// Calls `visit` with every name in the left side of an assignment.
void forEachTargetName(const Node &target, llvm::function_ref<void(const Node &)> visit);
/// Calls `visit` with every name that `statement`, or anything nested in it, assigns.
void forEachAssignedName(const Node &statement, llvm::function_ref<void(const Node &)> visit);

/// `a.b.c` as its parts, or nothing if `node` is another kind of expression.
llvm::SmallVector<llvm::StringRef> getDottedName(const Node &node);

/// The last name in an annotation, or all of one that is written in quotes.
llvm::StringRef getAnnotationText(const Node &annotation);

struct ParameterSyntax {
  const Node *name = nullptr;
  const Node *annotation = nullptr;
  const Node *defaultValue = nullptr;
  /// `*name`.
  bool isVariadic = false;
};

struct FunctionSyntax {
  Tree tree;
  llvm::StringRef name;
  Position position;
  /// From the `def` to the end of the body.
  llvm::StringRef text;
  std::vector<ParameterSyntax> parameters;
  const Node *body = nullptr;
};

} // namespace ridge::frontend
