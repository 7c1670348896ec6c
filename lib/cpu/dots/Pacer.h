#pragma once

#include "lib/cpu/lowering/ProgramEmitter.h"

namespace ridge::cpu {

/// Keeps the prefetches of a thin dot's loop from coming faster than memory delivers. A free loop
/// catches up with them, and then issues them in bursts. Those that find the core's queue of misses
/// full are dropped, and their lines are later waited for one by one. So a loop that is held just
/// below memory's rate is up to a quarter faster.
///
/// The brake is a chain of multiplications that the prefetches' addresses depend on. The runtime
/// sets its length from what it measures (runtime/pace.c). No result depends on it.
class Pacer {
public:
  /// For loops along some rows, which have so many `bits` in each column together. They take a
  /// `step` of columns at a time.
  Pacer(ProgramEmitter &program, int64_t bits, int64_t step);

  /// To be emitted before each such loop, with the number of its columns.
  void begin(mlir::Value columns);
  /// To be emitted in each step. Returns an i64 zero, which is ready when the step is due.
  mlir::Value brake(mlir::Value column);

private:
  ProgramEmitter &program;
  VectorBuilder &code;
  /// It brakes once in each `period` of columns.
  int64_t bits, step, period;
  /// Where the chain's last result lies, and how many multiplications it takes in a period.
  TileBuffer chain;
  mlir::Value length;
};

} // namespace ridge::cpu
