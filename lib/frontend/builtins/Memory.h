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

/// Each update, with what follows `atomic_` in its name. `buildAtomic` adapts the minimum and the
/// maximum to the type in memory.
inline constexpr std::pair<AtomicKind, llvm::StringLiteral> kUpdates[] = {
    {AtomicKind::Add, "add"},      {AtomicKind::And, "and"},       {AtomicKind::Or, "or"},
    {AtomicKind::Xor, "xor"},      {AtomicKind::MaxSigned, "max"}, {AtomicKind::MinSigned, "min"},
    {AtomicKind::Exchange, "xchg"}};

/// Rejects pointers that are annotated with `tl.const`.
void checkWritable(Call &call, Tensor pointers);

/// `other` is a tensor, a number or `None`.
Tensor buildLoad(Call &call, const Addresses &addresses, const Object &other);
/// These take what they write from the argument named `parameter`.
void buildStore(Call &call, const Addresses &addresses, llvm::StringRef parameter);
Tensor buildAtomic(Call &call, AtomicKind kind, const Addresses &addresses,
                   llvm::StringRef parameter);

} // namespace ridge::frontend
