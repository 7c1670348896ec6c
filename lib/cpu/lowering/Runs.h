// A flat index that is taken apart by `//` and `%` moves in *runs*: between two multiples of a
// divisor, the quotient stays the same and the remainder counts up. A comparison, a minimum or an
// absolute value ends a run too, where it changes sides.
//
//     i                47 48 | 49 50 | 51 ... 97 | 98
//     i // 49           0  0 |  1  1 |  1 ...  1 |  2
//     i % 49           47 48 |  0  1 |  2 ... 48 |  0
//     abs(i % 49 - 2)  45 46 |  2  1 |  0 ... 46 |  2
//
// In a nest that goes run by run, accesses have plain strides. `Lines` finds out which tiles are
// that simple, and `emitRuns` cuts the rows.

#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// A tile that is `first + slope * (position - begin)` throughout a run. The slope is an i64, and
/// most often a constant.
struct Line {
  TileRef tile;
  mlir::Value first, slope;
  /// For offsets: null, or an i64 by which they will have grown a few runs later.
  mlir::Value lookahead;
};

/// The positions [begin, end) of a row, as i64 values.
struct Run {
  const Line *find(const TileRef &tile) const {
    const Line *found = llvm::find_if(lines, [&](const Line &line) { return line.tile == tile; });
    return found == lines.end() ? nullptr : found;
  }

  mlir::Value begin, end;
  llvm::SmallVector<Line, 0> lines;
};

} // namespace ridge::cpu
