// What the two forms of a thin dot share. `ThinDot.h` shows their loops.

#pragma once

#include "lib/cpu/dots/DotOperands.h"

namespace ridge::cpu {

/// Some of the iterations of a streamed loop.
struct Batch {
  /// The most elements of a row, and of all rows, that their left operands have.
  static constexpr int64_t kMaxDepth = 16 << 10, kMaxElements = 64 << 10;

  /// The range of their numbers, as i64 values.
  mlir::Value begin, end;
  /// What the loop carries into the first, tiles aside.
  Values scalars;
  /// The most that the K of all can be with `ThinDot::maxRows` rows. Fewer share the same room.
  int64_t room = 0;
};

/// For a right operand that lies transposed. `batch` is null unless the dot is streamed; the result
/// is then the scalars that the loop carries out of it.
Values emitInnerProducts(ProgramEmitter &program, DotOp dot, const ThinDot &plan,
                         const TileBuffer &result, const Batch *batch);
/// An i64: the K that a batch of such a dot is best limited to. `room` is as in `Batch`.
mlir::Value chooseBatchDepth(ProgramEmitter &program, DotOp dot, const ThinDot &plan, int64_t room);

/// For any other.
void emitRowUpdates(ProgramEmitter &program, DotOp dot, const ThinDot &plan,
                    const TileBuffer &result);

class ThinEmitter {
protected:
  /// So many sums hide the latency of a multiply-add.
  static constexpr int64_t kChains = 8;
  /// Lanes are added across vectors from this width on, at which shuffles are quick.
  static constexpr int64_t kNarrowestVector = 4;

  ThinEmitter(ProgramEmitter &program, DotOp dot, const ThinDot &plan);

  /// An i64: the height of the bands, for the rows that the dot turns out to have.
  mlir::Value chooseHeight();
  /// Calls `emit` in a branch for each height that this can be.
  void forEachBand(llvm::function_ref<void(int64_t)> emit);
  /// Where the bands of that `height` end.
  mlir::Value getEndOfBands(int64_t height) {
    return height == plan.repeatedBand && height < plan.maxRows ? space.end[0] : code.index(height);
  }
  /// Whether memory limits a band of that `height` rather than arithmetic does, if each lane of an
  /// instruction takes so many `bits` of the right operand.
  bool waitsForMemory(int64_t height, int64_t bits) const;
  /// Whether such a band would outrun its prefetches. A taller one has too many factors to load.
  bool needsPace(int64_t height, int64_t bits) const {
    return height <= 4 && waitsForMemory(height, bits);
  }
  /// Runs `body` if `condition` holds. The registers are allocated for
  /// the code outside, however deep the loops of `body` are.
  void rarely(mlir::Value condition, llvm::function_ref<void()> body);
  /// An i64: the rows of the result, and those of padding that fill its last band.
  mlir::Value countRows();
  /// Copies `depth` elements of each row of the left operand, as `factor`s, to the pointers that
  /// `locate` gives for a row and a column, and then calls `finish` for that row. Bytes get their
  /// bias (see `DotBlocking::biasesLhs`). The columns of each aligned `piece` are adjacent there.
  void copyLhs(
      mlir::Type factor, mlir::Value depth, int64_t piece,
      llvm::function_ref<mlir::Value(mlir::Value, mlir::Value)> locate,
      llvm::function_ref<void(mlir::Value)> finish = [](mlir::Value) {});
  /// What a zero is in such a copy, for each factor of a step.
  mlir::Value getBiasedZeros() { return biasBytes(code, code.constant(element, 0)); }

  ProgramEmitter &program;
  VectorBuilder &code;
  Arena::Borrowing borrowing;
  DotOp dot;
  const ThinDot &plan;
  DotBlocking blocking;
  IterationSpace space;
  /// The right operand, or its transpose.
  mlir::Value operand;
  /// The type of the sums, and how many of them fill a register.
  mlir::Type element;
  int64_t native;
  /// The vectors of sums that a loop keeps in registers, which leaves some for the operands.
  int64_t numSums;
};

} // namespace ridge::cpu
