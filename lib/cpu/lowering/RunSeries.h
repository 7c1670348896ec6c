// Most rounds of runs are the one before, moved on: each line has grown by its *drift*. That goes
// on until some remainder reaches its divisor, some comparison changes sides or some index wraps.
// The rounds of such a *series* cost an addition for each line, and no divisions.

#pragma once

#include "lib/cpu/lowering/RunCutter.h"

namespace ridge::cpu {

struct Series {
  /// Whether the rounds of these lines can form one at all.
  static bool isPossible(const Lines &lines, const RunCutter &cutter);
  /// The series that begins with `round`, which holds, if each round lies `stride` positions (an
  /// i32) after the last. It is right for the lines that are `wanted`.
  static Series find(VectorBuilder &code, const Lines &lines, const Round &round,
                     mlir::Value stride, llvm::ArrayRef<bool> wanted);

  /// An i64: at least so many rounds follow the first.
  mlir::Value length;
  /// For each of the lines. Null stands for zero.
  Values drifts;
};

} // namespace ridge::cpu
