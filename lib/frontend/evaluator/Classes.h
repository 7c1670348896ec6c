// The Python classes that a kernel can use: named tuples, and `@aggregate` classes, whose instances
// are called records here.
//
// An `@aggregate` class is a `Namespace` with its methods, the defaults of its fields, and the
// members named below.

#pragma once

#include "lib/frontend/evaluator/Arguments.h"
#include "lib/frontend/syntax/Tree.h"

namespace ridge::frontend {

class Evaluator;
class Namespace;

/// A tuple of the names of the fields.
inline constexpr llvm::StringLiteral kAggregateFields = "__aggregate_fields__";
/// For each field, the name of the class that it is annotated with: "tensor", "constexpr", ...
inline constexpr llvm::StringLiteral kAggregateKinds = "__aggregate_kinds__";
/// The class's own `__init__`, or `None`.
inline constexpr llvm::StringLiteral kAggregateInit = "__aggregate_init__";

/// A member of a class or a module.
std::optional<Object> lookUp(const Namespace &type, llvm::StringRef name);

/// A field of a record or a named tuple. Rejects a name that it does not have.
Object &getField(Object &instance, llvm::StringRef name);

/// Calls a class.
Object instantiate(Evaluator &evaluator, const Object &type, Arguments arguments);

/// A copy of a record or a named tuple, with the items of the named tuple `changes`.
Object replaceFields(Evaluator &evaluator, const Object &original, const Aggregate &changes);

/// A member of the record's class, with `record` bound to it if it is a function. Nothing for other
/// objects.
std::optional<Object> findRecordMember(const Object &record, llvm::StringRef name);
/// The same for functions alone.
std::optional<Object> findRecordMethod(const Object &record, llvm::StringRef name);

/// Applies an operator through a method such as `__add__` or `__radd__`, if an operand has one.
/// `right` is `None` for a unary operator.
std::optional<Object> applyOverloaded(Evaluator &evaluator, Operator op, const Object &left,
                                      const Object &right);

} // namespace ridge::frontend
