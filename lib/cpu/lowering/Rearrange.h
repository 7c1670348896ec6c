// The ops that only move elements, in ways that cannot be fused into a loop nest.

#pragma once

#include "lib/cpu/lowering/Nest.h"

namespace ridge::cpu {

/// May write a `strip` of a transposition's source to a buffer in its own order: from each run of
/// `n` vectors of moved elements, the `j`th vector takes every `n`th from `j` on. Gives the i64
/// `n`, or 0 if it has written nothing.
using SortedFill = llvm::function_ref<mlir::Value(const TileBuffer &, const IterationSpace &strip)>;

/// Evaluates the source a strip of rows at a time, and transposes square blocks of it in registers.
/// `resultSpace` is the part of the result that is needed. With a `grouped` type, the source
/// is widened to that, and as many neighbours in a row as fill an element of `result` move as one.
void emitTransposition(ProgramEmitter &program, PermuteOp permute, const TileBuffer &result,
                       const IterationSpace &resultSpace, mlir::Type grouped = {},
                       SortedFill fillSorted = nullptr);

void emitJoin(ProgramEmitter &program, JoinOp join);

/// Control flow hands the tile `source` over as the stored tile `destination`.
struct TileMove {
  mlir::Value source, destination;
};

/// Performs all moves as if at once: a source may depend on what any destination held before.
void emitMoves(ProgramEmitter &program, llvm::ArrayRef<TileMove> moves);

} // namespace ridge::cpu
