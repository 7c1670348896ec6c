// `object.name`, for every kind of object.

#pragma once

#include "lib/frontend/evaluator/Object.h"

namespace ridge::frontend {

class Evaluator;

std::optional<Object> findAttribute(Evaluator &evaluator, const Object &object,
                                    llvm::StringRef name);
/// Rejects an attribute that is missing or that a kernel cannot use.
Object getAttribute(Evaluator &evaluator, const Object &object, llvm::StringRef name);

} // namespace ridge::frontend
