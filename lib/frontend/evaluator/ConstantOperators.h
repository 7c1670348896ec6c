// Constant folding for kernels and for the formulas of workloads. It follows Python: `//` and `%`
// round down.

#pragma once

#include "lib/frontend/evaluator/Object.h"
#include "lib/frontend/syntax/Tree.h"

namespace ridge::frontend {

class IntegerOverflow : public Rejection {
public:
  using Rejection::Rejection;
};

Object foldUnary(Operator op, const Object &operand);
Object foldBinary(Operator op, const Object &left, const Object &right);

/// Of pairs with equal keys, the last one counts.
Object makeDictionary(llvm::ArrayRef<Object> pairs);
/// The value for `key` among the entries of a dict.
std::optional<Object> findEntry(const std::vector<Object> &entries, const Object &key);
/// `sequence[index]` for a tuple, a string or a dict.
Object foldSubscript(const Object &sequence, const Object &index);

/// The items of a tuple or of a range with compile-time bounds, or the keys of a dict.
std::vector<Object> enumerateItems(const Object &sequence);

[[noreturn]] void rejectOperands(Operator op, const Object &left, const Object &right);

} // namespace ridge::frontend
