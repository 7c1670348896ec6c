#pragma once

#include "lib/cpu/lowering/Lines.h"
#include "lib/cpu/lowering/Nest.h"

namespace ridge::cpu {

/// All that a nest computes and accesses at each of its points.
struct NestBody {
  NestBody(ProgramEmitter &program, const Nest &nest);

  Values roots;
  FusedExpression expression;
  /// The loads and then the store, each with the tile that it reads or writes.
  llvm::SmallVector<std::pair<mlir::Operation *, TileRef>> accesses;
  /// As in `Nest`, or because the kernel is long.
  bool isUnpeeled;
  /// Whether the nest updates a row that a loop carries, and that can stay in registers if no loop
  /// goes along it.
  bool isHeld = false;
};

/// How many elements of a row the nest takes at a time. `lines` is null unless it goes by runs.
int64_t chooseLanes(ProgramEmitter &program, const Nest &nest, const NestBody &body,
                    const Lines *lines);

/// A light store takes the edges of its rows a register at a time: several masks side by side would
/// mostly be off, and with AVX2 take many shuffles. This gives the lanes of those, for a nest
/// without runs that otherwise takes `lanes`.
std::optional<int64_t> chooseEdgeLanes(ProgramEmitter &program, const Nest &nest,
                                       const NestBody &body, int64_t lanes);

} // namespace ridge::cpu
