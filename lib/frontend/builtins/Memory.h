#pragma once

#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/evaluator/TileBuilder.h"

namespace ridge::frontend {

/// Pointers, and a mask of their shape or null.
struct Addresses {
  Tensor pointers;
  mlir::Value mask;
  bool isFromDescriptor = false;
};

enum class Update : uint8_t { Add, And, Or, Xor, Max, Min, Exchange };

/// Each update, with what follows `atomic_` in its name.
inline constexpr std::pair<Update, llvm::StringLiteral> kUpdates[] = {
    {Update::Add, "add"}, {Update::And, "and"}, {Update::Or, "or"},        {Update::Xor, "xor"},
    {Update::Max, "max"}, {Update::Min, "min"}, {Update::Exchange, "xchg"}};

/// Rejects pointers that are annotated with `tl.const`.
void checkWritable(Call &call, Tensor pointers);

/// `other` is a tensor, a number or `None`.
Tensor buildLoad(Call &call, const Addresses &addresses, const Object &other);
/// These take what they write from the argument named `parameter`.
void buildStore(Call &call, const Addresses &addresses, llvm::StringRef parameter);
Tensor buildAtomic(Call &call, Update update, const Addresses &addresses,
                   llvm::StringRef parameter);

} // namespace ridge::frontend
