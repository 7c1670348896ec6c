// What the runtime must know of a kernel to share its programs out. A kernel's object file defines
// a symbol for each trait that it has. The functions throw `Error` if that file is damaged.

#pragma once

#include "lib/core/CompiledKernel.h"
#include "lib/runtime/ThreadPool.h"

#include "llvm/ADT/StringRef.h"

namespace ridge::cpu {

inline constexpr llvm::StringLiteral kMayWaitSymbol = "ridge.may_wait";
inline constexpr llvm::StringLiteral kLongRunsSymbol = "ridge.long_runs";
inline constexpr llvm::StringLiteral kEvenRunsSymbol = "ridge.even_runs";
inline constexpr llvm::StringLiteral kMayContendSymbol = "ridge.may_contend";
inline constexpr llvm::StringLiteral kMayFormTeamsSymbol = "ridge.may_form_teams";
/// For the grid's second and third axis.
inline constexpr llvm::StringLiteral kFastestAxisSymbols[] = {"ridge.y_first", "ridge.z_first"};

/// Whether its programs may wait for each other, and so must not run one after another.
bool mayWait(const CompiledKernel &kernel);
/// If a program takes on those after it, a thread should get many at a time.
RunLength getRunLength(const CompiledKernel &kernel);
/// Whether its atomics or scatters may make it slower on several threads than on one.
bool mayContend(const CompiledKernel &kernel);
/// Whether several threads may run one of its programs together.
bool mayFormTeams(const CompiledKernel &kernel);
/// The axis of the grid that must count up first, from one program to the next.
int getFastestAxis(const CompiledKernel &kernel);

} // namespace ridge::cpu
